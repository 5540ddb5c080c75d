package policy

import (
	"cmp"
	"slices"
	"time"

	"github.com/clawguest/clawguest/internal/openclawconfig"
	"github.com/clawguest/clawguest/internal/openclawconfig/json5"
	"github.com/clawguest/clawguest/report/catalog"
)

func (pl *planner) addFallbacks(fallbacks []string) {
	places := []path{at("agents.defaults.model")}
	// An agent that names its own model does not inherit the default's fallbacks.
	for _, agent := range pl.agents() {
		if model := agent.then("model"); model.in(pl.merged) != nil {
			places = append(places, model)
		}
	}
	for _, place := range places {
		model := place.in(pl.merged)
		primary := cmp.Or(model.Text(), model.Get("primary").Text())
		wanted := slices.DeleteFunc(slices.Clone(fallbacks), func(name string) bool { return name == primary })
		if len(wanted) > 0 && model.Kind() == json5.String {
			long := json5.NewObject()
			long.Set("primary", json5.NewString(model.Text()))
			pl.set(place, long)
		}
		for _, name := range wanted {
			pl.add(place.then("fallbacks"), name)
		}
	}
}

// pinRuntime has OpenAI fallbacks run on OpenClaw's own runtime. The default is Codex,
// whose plugin a gateway downloads as it starts, or else exits. The pin is on the
// provider, since an entry in agents.defaults.models would make that an allowlist.
func (pl *planner) pinRuntime(fallbacks []string) {
	const provider = "openai"
	place := path{"models", "providers", provider}
	chosen := slices.ContainsFunc(fallbacks, func(model string) bool { return pl.base.ProviderOf(model) == provider })
	if !chosen || pl.base.MayUseCodex() || place.then("agentRuntime").in(pl.merged) != nil {
		return
	}
	if place.in(pl.merged) != nil || takesTimeoutAlone(provider, pl.target.Version) {
		pl.set(place.then("agentRuntime", "id"), json5.NewString(builtInRuntime(pl.target.Version)))
	}
}

// unpinned returns the fallbacks if pinRuntime has left their runtime to the config.
func (pl *planner) unpinned(fallbacks []string) []string {
	pin := at("models.providers.openai.agentRuntime")
	if pin.in(pl.source) != nil && pin.in(pl.merged) == nil {
		return nil
	}
	return fallbacks
}

func (pl *planner) setTimeout(choices Choices) {
	if choices.ModelTimeout == 0 {
		return
	}
	providers := pl.base.Providers()
	for _, model := range choices.Fallbacks {
		if provider := pl.base.ProviderOf(model); provider != "" && !slices.Contains(providers, provider) {
			providers = append(providers, provider)
		}
	}
	if len(providers) == 0 {
		pl.warn(catalog.PolicyTimeoutWithoutModel, catalog.Facts{})
	}
	seconds := int64((choices.ModelTimeout + time.Second - 1) / time.Second)
	for _, provider := range providers {
		place := path{"models", "providers", provider}
		facts := catalog.Facts{Subject: provider, Name: provider}
		switch {
		case provider == "openai" && timeoutLeavesCodex(pl.target.Version) && pl.base.RunsOnCodex(pl.unpinned(choices.Fallbacks)...):
			pl.warn(catalog.PolicyTimeoutOnCodex, facts)
		case place.in(pl.merged) != nil || takesTimeoutAlone(provider, pl.target.Version):
			pl.set(place.then("timeoutSeconds"), json5.NewInt(seconds))
		default:
			pl.warn(catalog.PolicyTimeoutNotSet, facts)
		}
	}
}

// checkChoices warns of what is in the config and will not work.
func (pl *planner) checkChoices(config *openclawconfig.Config, choices Choices) {
	version := pl.target.Version
	for _, place := range pl.included {
		pl.warn(catalog.PolicyKeyIncluded, catalog.Facts{Subject: place.String(), Name: place.String()})
	}
	if tooOld(version) {
		pl.warn(catalog.PolicyOldRelease, catalog.Facts{Name: version})
	}
	fallbacks := slices.Concat(config.Fallbacks(), choices.Fallbacks)
	if len(fallbacks) > 0 && version != "" && openclawconfig.CompareVersions(version, firstToDeliverFallback) < 0 {
		pl.warn(catalog.PolicyFallbackReplyLost, catalog.Facts{Name: version})
	}
	for _, model := range slices.Compact(slices.Sorted(slices.Values(fallbacks))) {
		facts := catalog.Facts{Subject: model, Name: model, Other: config.ProviderOf(model)}
		if facts.Other == "" {
			pl.warn(catalog.PolicyFallbackUnknown, facts)
		} else if !config.HasCredentials(facts.Other) {
			pl.warn(catalog.PolicyFallbackWithoutKey, facts)
		}
	}
}
