package openclawconfig

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/clawguest/clawguest/internal/openclawconfig/json5"
)

// DefaultModelTimeout is how long OpenClaw lets a hosted model be silent unless told otherwise.
const DefaultModelTimeout = 120 * time.Second

// Fallbacks returns the models that the default agent tries after its primary.
func (c *Config) Fallbacks() []string {
	// An agent that names its own model does not inherit the default's fallbacks.
	return cmp.Or(c.defaultAgent().Get("model"), c.Get("agents", "defaults", "model")).Get("fallbacks").Strings()
}

// ModelTimeout returns the longest silence that the config allows any provider in use.
func (c *Config) ModelTimeout() time.Duration {
	var longest time.Duration
	for _, provider := range c.Providers() {
		seconds := min(c.Get("models", "providers", provider, "timeoutSeconds").Float(), 365*24*60*60)
		longest = max(longest, cmp.Or(time.Duration(seconds*float64(time.Second)), DefaultModelTimeout))
	}
	return cmp.Or(longest, DefaultModelTimeout)
}

// Providers returns the providers of every agent's primary and fallback models, each once.
func (c *Config) Providers() []string {
	var providers []string
	for _, model := range c.modelsInUse() {
		if provider := c.ProviderOf(model); provider != "" && !slices.Contains(providers, provider) {
			providers = append(providers, provider)
		}
	}
	return providers
}

// MayUseCodex reports whether the config switches the Codex plugin on, or leaves the
// runtime of one of its OpenAI models to OpenClaw, which then picks Codex.
func (c *Config) MayUseCodex() bool {
	return c.Get("plugins", "entries", "codex", "enabled").Is(true) || slices.ContainsFunc(c.modelsInUse(), func(model string) bool {
		return c.ProviderOf(model) == "openai" && c.Get("agents", "defaults", "models", model, "agentRuntime") == nil
	})
}

// RunsOnCodex reports whether an OpenAI model, of those in use and more, may be running on the Codex runtime. OpenClaw
// leaves Codex for a provider that has a timeout or an address of its own, or is pinned to another runtime.
func (c *Config) RunsOnCodex(more ...string) bool {
	provider := c.Get("models", "providers", "openai")
	if url := provider.Get("baseUrl").Text(); provider.Get("timeoutSeconds") != nil ||
		url != "" && !strings.Contains(url, "//api.openai.com") && !strings.Contains(url, "//chatgpt.com") {
		return false
	}
	return slices.ContainsFunc(append(c.modelsInUse(), more...), func(model string) bool {
		runtime := cmp.Or(c.Get("agents", "defaults", "models", model, "agentRuntime"), provider.Get("agentRuntime")).Get("id").Text()
		return c.ProviderOf(model) == "openai" && (runtime == "" || runtime == "auto" || runtime == "codex")
	})
}

func (c *Config) modelsInUse() (models []string) {
	for _, path := range append([][]string{{"agents", "defaults"}}, c.AgentPaths()...) {
		agent := c.Get(path...)
		models = slices.Concat(models, chain(agent.Get("model")), chain(agent.Get("subagents", "model")))
	}
	return models
}

// chain lists the models of a setting, which is a name or has a primary and fallbacks.
func chain(model *json5.Value) []string {
	return append([]string{cmp.Or(model.Text(), model.Get("primary").Text())}, model.Get("fallbacks").Strings()...)
}

// ProviderOf returns the provider of "provider/model" or of an alias, spelled as in
// models.providers if it is there. It is "" when the name does not tell.
func (c *Config) ProviderOf(model string) string {
	model = strings.TrimSpace(model)
	if model == "" {
		return ""
	}
	known := c.Get("agents", "defaults", "models")
	for _, name := range known.Keys() {
		if strings.EqualFold(known.Get(name, "alias").Text(), model) {
			model = name
			break
		}
	}
	provider, _, found := strings.Cut(model, "/")
	if !found {
		return ""
	}
	for _, declared := range c.merged.Get("models", "providers").Keys() {
		if strings.EqualFold(declared, provider) {
			return declared
		}
	}
	return strings.ToLower(provider)
}
