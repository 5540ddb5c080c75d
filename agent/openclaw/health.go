package openclaw

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/clawguest/clawguest/agent/openclaw/turnwatch"
	"github.com/clawguest/clawguest/internal/openclawconfig"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// health is what a gateway says of itself. Whether it has started and whether it is alive decide
// the status. Whether all of it is ready does not, since it works without its chat channels.
type health struct {
	// started says that it has started, and is alive.
	started bool
	// failing names the channels and the parts that /readyz lists as not ready.
	failing []string
	// partial says that /readyz did not answer, so that failing is unknown.
	partial bool
}

// readyzTimeout leaves a part of a probe's time for /healthz, since slow checks of the channels are no sign of death.
const readyzTimeout = 3 * time.Second

// Probe returns nil if the gateway has started and is alive, and warns of what else it finds.
// It falls back on the config's endpoint, since a gateway moves to a new one without ending.
func (a *Agent) Probe(ctx context.Context) error {
	a.mu.Lock()
	endpoint, wasStarted := a.endpoint, a.started
	a.mu.Unlock()
	seen, err := askHealth(ctx, endpoint, wasStarted)
	if err != nil && ctx.Err() == nil {
		moved := a.configuredEndpoint()
		// A gateway that restarts within its process may apply the new host and TLS settings, and keep its port.
		samePort := moved
		samePort.Port = endpoint.Port
		for _, other := range slices.Compact([]openclawconfig.Endpoint{endpoint, samePort, moved})[1:] {
			seen, err = askHealth(ctx, other, wasStarted)
			if err == nil {
				endpoint = other
				break
			}
		}
	}
	if err != nil {
		return err
	}
	if !seen.started {
		return errors.New("the gateway is still starting")
	}
	a.mu.Lock()
	a.endpoint, a.started = endpoint, true
	a.mu.Unlock()
	if !seen.partial {
		a.healthWarnings.Replace(a.warningsFor(seen.failing)...)
	}
	return nil
}

// withLastAddress makes the turn watcher connect where the gateway last answered, whatever the config says by now.
func (a *Agent) withLastAddress(fromConfig func() (turnwatch.Endpoint, error)) func() (turnwatch.Endpoint, error) {
	return func() (turnwatch.Endpoint, error) {
		endpoint, err := fromConfig()
		a.mu.Lock()
		defer a.mu.Unlock()
		endpoint.Host, endpoint.Port, endpoint.TLS = a.endpoint.Host, a.endpoint.Port, a.endpoint.TLS
		return endpoint, err
	}
}

// askHealth asks the gateway how it is. That takes one request while all is well, since /readyz
// answers 200 only if /startupz and /healthz would.
func askHealth(ctx context.Context, endpoint openclawconfig.Endpoint, wasStarted bool) (health, error) {
	limited, cancel := ctx, func() {}
	if wasStarted {
		limited, cancel = context.WithTimeout(ctx, readyzTimeout)
	}
	defer cancel()
	ready, err := ask(limited, endpoint, "/readyz")
	if err != nil && limited.Err() != nil && wasStarted {
		live, err := ask(ctx, endpoint, "/healthz")
		return health{started: live.ok, partial: true}, err
	}
	if err != nil || ready.ok {
		return health{started: ready.ok}, err
	}
	seen := health{failing: ready.Failing}
	if slices.ContainsFunc(ready.Failing, func(name string) bool { return strings.HasPrefix(name, "startup") }) {
		return seen, nil
	}
	// A release without /startupz may answer it with its web page, so only the body counts.
	startup, err := ask(ctx, endpoint, "/startupz")
	if err != nil || startup.Status == "starting" || startup.Status != "started" && !wasStarted && len(ready.Failing) == 0 {
		return seen, err
	}
	live, err := ask(ctx, endpoint, "/healthz")
	seen.started = live.ok
	return seen, err
}

// answer is the reply to any of the gateway's probes.
type answer struct {
	ok      bool
	Status  string
	Failing []string
}

const maxAnswerBytes = 64 << 10

func ask(ctx context.Context, endpoint openclawconfig.Endpoint, path string) (answer, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, endpoint.URL(path), nil)
	if err != nil {
		return answer{}, err
	}
	response, err := endpoint.Client().Do(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	got := answer{ok: response.StatusCode == http.StatusOK}
	_ = json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes)).Decode(&got) // Any other body tells nothing.
	return got, nil
}

// wellKnownChannels may be switched on by a variable alone, with no entry in the config.
const wellKnownChannels = "discord feishu googlechat imessage irc line matrix mattermost msteams signal slack telegram twitch whatsapp zalo"

// warningsFor turns the names in /readyz into warnings. A name is reported only if it is well known or the operator's own.
func (a *Agent) warningsFor(failing []string) (warnings []report.Note) {
	if len(failing) == 0 {
		return nil
	}
	config, _ := a.config()
	for _, name := range failing {
		warning, facts := catalog.GatewayNotReady, catalog.Facts{Name: "a part of it"}
		switch {
		case name == "gateway-draining":
			continue // It lets its turns end before a restart or a stop.
		case config.Get("channels", name) != nil, slices.Contains(strings.Fields(wellKnownChannels), name):
			warning, facts = catalog.GatewayChannelDown, catalog.Facts{Subject: name, Name: name}
		case strings.Contains(name, "database"):
			facts.Name = "one of its databases"
		case name == "plugin-reload":
			facts.Name = "a plugin that it is reloading"
		}
		note := warning.Note(facts)
		if !slices.ContainsFunc(warnings, func(n report.Note) bool { return n.Code == note.Code && n.Subject == note.Subject }) {
			warnings = append(warnings, note)
		}
	}
	return warnings
}
