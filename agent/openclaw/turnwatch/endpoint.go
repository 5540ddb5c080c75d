package turnwatch

import (
	"cmp"
	"strings"
	"time"

	"github.com/clawguest/clawguest/agent/turns"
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
	// Chains lists the models of each agent in the config, by its id.
	Chains turns.Models
}

// FromConfig returns an [Options.Endpoint] for a gateway with that environment and command line.
func FromConfig(getenv func(string) string, argv []string) func() (Endpoint, error) {
	getenv = openclawconfig.WithProfile(getenv, argv)
	version := openclawconfig.InstalledPackage(argv, getenv).Version
	return func() (Endpoint, error) {
		config, err := openclawconfig.Load(openclawconfig.ConfigPath(getenv), getenv)
		if err != nil {
			return Endpoint{}, err
		}
		chains := turns.Models{"": chain(config.Get("agents", "defaults", "model"))}
		for _, path := range config.AgentPaths() {
			if agent := config.Get(path...); agent.Get("model") != nil {
				id := cmp.Or(agent.Get("id").Text(), path[len(path)-1])
				chains[strings.ToLower(id)] = chain(agent.Get("model"))
			}
		}
		return Endpoint{config.Endpoint(version, argv), Models{config.ModelTimeout(), chains}}, nil
	}
}

func chain(model *json5.Value) []string {
	return append([]string{cmp.Or(model.Text(), model.Get("primary").Text())}, model.Get("fallbacks").Strings()...)
}
