package policy

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
	"time"

	"github.com/clawguest/clawguest/internal/openclawconfig"
	"github.com/clawguest/clawguest/internal/openclawconfig/json5"
	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/report"
)

const elevatedKey = "tools.elevated.enabled"

// plan is the config as it is and as it should be.
type plan struct {
	before, after *openclawconfig.Config
	edits         []edit
	warnings      []report.Note
	// guarded is false when the config keeps the plugin from loading. The note then goes to noteDir.
	guarded bool
	noteDir string
	// keepText says not to write the config, whatever its spelling.
	keepText bool
}

// planner works out a plan from the config without the policy.
type planner struct {
	editor
	target   Target
	base     *openclawconfig.Config
	warnings []report.Note
}

// plan takes the last policy out of the config and puts the present one in, so
// that a choice no longer made leaves nothing behind. It writes no file.
func (p *Policy) plan(s *state) (*plan, error) {
	before, err := openclawconfig.Load(p.target.ConfigPath, p.target.Getenv)
	if err != nil {
		return nil, unreadable(err)
	}
	source, err := p.withoutPolicy(before, s)
	if err != nil {
		return nil, err
	}
	base, err := before.With(source)
	if err != nil {
		return nil, unreadable(err)
	}
	pl := &planner{editor: editor{source: source.Clone(), merged: base.Unexpanded()}, target: p.target, base: base}
	pl.switchOffElevated()
	if tools := base.Tools(); !s.Sandbox.LocalBrowser && !tools.RemoteBrowser {
		pl.add(at("tools.deny"), "browser")
	}
	choices := s.Withheld.from(s.Choices)
	pl.addFallbacks(choices.Fallbacks)
	pl.pinRuntime(choices.Fallbacks)
	pl.setTimeout(choices)
	if s.Withheld != withheldNone {
		pl.warn(catalog.PolicyChoicesWithheld, catalog.Facts{Name: s.Withheld.flags(s.Choices)})
	}
	noteDir := pl.addPlugin(p.pluginDir())
	if pl.err != nil {
		return nil, pl.err
	}
	keepOrder(pl.source, before.Source)
	after, err := before.With(pl.source)
	if err != nil {
		return nil, unreadable(err)
	}
	pl.checkChoices(after, choices)
	return &plan{before: before, after: after, edits: pl.edits, warnings: pl.warnings, guarded: noteDir == "", noteDir: noteDir}, nil
}

func (pl *plan) result(warned []report.Note) Result {
	reformatted := !json.Valid(pl.before.Text)
	changed := changes(pl.before.Source, pl.after.Source)
	// An undo log that is there still undoes our edits, and a write would make the gateway reload.
	unrecorded := undoLogPath().in(pl.before.Source) == nil && undoLogPath().in(pl.after.Source) != nil
	return Result{
		Changed:     !pl.keepText && (reformatted || unrecorded || len(changed) > 0),
		Changes:     changed,
		Reformatted: reformatted,
		Finding:     catalog.PolicyApplied.Pass(catalog.Facts{Subject: CheckName}),
		Warnings:    pl.warnings,
		Reports:     warningReports(warned, pl.warnings),
		Tools:       pl.after.Tools(),
	}
}

func (pl *planner) warn(warning catalog.Warning, facts catalog.Facts) {
	if note := warning.Note(facts); !slices.Contains(pl.warnings, note) {
		pl.warnings = append(pl.warnings, note)
	}
}

// agents returns the places of the agents that the config already has. None is
// ever made, since releases disagree on the form.
func (pl *planner) agents() []path {
	var places []path
	for _, place := range pl.base.AgentPaths() {
		if place[1] == "list" {
			place[2] = cmp.Or(pl.merged.Get(place...).Get("id").Text(), place[2])
		}
		places = append(places, place)
	}
	return places
}

func (pl *planner) switchOffElevated() {
	pl.set(at(elevatedKey), json5.NewBool(false))
	if level := at("agents.defaults.elevatedDefault"); level.in(pl.merged) != nil {
		pl.set(level, json5.NewString("off"))
	}
	// An agent's switch cannot widen the global one, so one that is out of reach does no harm.
	harmful := len(pl.included)
	for _, agent := range pl.agents() {
		if elevated := agent.then("tools", "elevated"); elevated.in(pl.merged) != nil {
			pl.set(elevated.then("enabled"), json5.NewBool(false))
		}
	}
	pl.included = pl.included[:harmful]
}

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
			long.Set("primary", model)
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
		if place.in(pl.merged) != nil || takesTimeoutAlone(provider, pl.target.Version) {
			pl.set(place.then("timeoutSeconds"), json5.NewInt(seconds))
		} else {
			pl.warn(catalog.PolicyTimeoutNotSet, catalog.Facts{Subject: provider, Name: provider})
		}
	}
}

// addPlugin adds the plugin's entry. It runs last, since that entry holds the undo log. If the
// plugin will not load, it returns the folder from which OpenClaw takes the note instead.
func (pl *planner) addPlugin(dir string) (noteDir string) {
	paths := at("plugins.load.paths")
	pl.add(paths, dir)
	blocker := pl.base.PluginBlocker(pluginID)
	if blocker == "plugins.allow" {
		blocker = "" // OpenClaw admits a plugin that has a config of its own
	}
	if slices.ContainsFunc(pl.included, func(place path) bool { return slices.Equal(place, paths) }) {
		blocker = paths.String()
	}
	if blocker != "" {
		pl.warn(catalog.PolicyGuardDisabled, catalog.Facts{Name: blocker})
		noteDir = filepath.Join(pl.base.Workspace(pl.target.Version), noteFolder)
		pl.addNoteHook()
	}

	parent, made, ok := pl.reach(entryPath())
	if !ok {
		return noteDir
	}
	pl.edits = append(pl.edits, edit{At: entryPath(), Made: made})
	entry, hooks, config := json5.NewObject(), json5.NewObject(), json5.NewObject()
	entry.Set("enabled", json5.NewBool(true))
	if !tooOld(pl.target.Version) {
		// Without this, 2026.9.6 does not let a plugin add to the system prompt.
		hooks.Set("allowConversationAccess", json5.NewBool(true))
		entry.Set("hooks", hooks)
	}
	config.Set("stateDir", json5.NewString(pl.target.StateDir))
	config.Set("undo", undoLogValue(pl.edits))
	entry.Set("config", config)
	parent.Set(pluginID, entry)
	return noteDir
}

// addNoteHook has a bundled hook read the note from the workspace. It never sets
// hooks.internal.enabled, which would switch other hooks on.
func (pl *planner) addNoteHook() {
	internal := at("hooks.internal").in(pl.merged)
	// On 2026.9.6, the first entry would switch off the hooks that "enabled" alone had switched on.
	if internal.Get("enabled").Is(true) && len(internal.Get("entries").Keys()) == 0 {
		return
	}
	hook := at("hooks.internal.entries.bootstrap-extra-files")
	// The hook reads only the first of these lists that has anything in it.
	list := "paths"
	for _, synonym := range []string{"files", "patterns", "paths"} {
		if len(hook.then(synonym).in(pl.merged).Items()) > 0 {
			list = synonym
		}
	}
	pl.set(hook.then("enabled"), json5.NewBool(true))
	pl.add(hook.then(list), noteFolder+"/"+noteFile)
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
