package turnwatch

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/clawguest/clawguest/internal/openclawconfig"
	"github.com/clawguest/clawguest/internal/openclawconfig/json5"
)

// Endpoint is what a watcher needs from OpenClaw's config.
type Endpoint struct {
	openclawconfig.Endpoint
	Models
}

// Models is what the config says of models. The zero value is OpenClaw's defaults.
type Models struct {
	// Timeout is the longest silence that a provider is allowed.
	Timeout time.Duration
	// Chains lists each agent's primary model and then its fallbacks. The entry for
	// the empty id is that of an agent with none of its own. No model is named in a
	// report unless it is here.
	Chains map[string][]string
}

// FromConfig returns an [Options.Endpoint] for a gateway with that environment and command line.
func FromConfig(getenv func(string) string, argv []string) func() (Endpoint, error) {
	getenv = openclawconfig.WithProfile(getenv, argv)
	return func() (Endpoint, error) {
		config, err := openclawconfig.Load(openclawconfig.ConfigPath(getenv), getenv)
		if err != nil {
			return Endpoint{}, err
		}
		chains := map[string][]string{"": chain(config.Get("agents", "defaults", "model"))}
		for _, path := range config.AgentPaths() {
			if agent := config.Get(path...); agent.Get("model") != nil {
				id := cmp.Or(agent.Get("id").Text(), path[len(path)-1])
				chains[strings.ToLower(id)] = chain(agent.Get("model"))
			}
		}
		return Endpoint{config.Endpoint(argv), Models{config.ModelTimeout(), chains}}, nil
	}
}

func chain(model *json5.Value) []string {
	return append([]string{cmp.Or(model.Text(), model.Get("primary").Text())}, model.Get("fallbacks").Strings()...)
}

func (m Models) hasFallback(agent string) bool {
	chain, own := m.Chains[agent]
	if !own {
		chain = m.Chains[""]
	}
	return len(chain) > 1
}

func (m Models) configured(model string) bool {
	for _, chain := range m.Chains {
		if model != "" && slices.Contains(chain, model) {
			return true
		}
	}
	return false
}

// agentOf returns the id in a session key of the form "agent:ID:…".
func agentOf(key string) string {
	rest, _ := strings.CutPrefix(key, "agent:")
	id, _, _ := strings.Cut(rest, ":")
	return id
}

// isBackground reports whether a session's key is that of a sub-agent or a cron job.
func isBackground(key string) bool {
	return strings.Contains(key, ":subagent:") || strings.Contains(key, ":cron:") || strings.Contains(key, ":acp:")
}
