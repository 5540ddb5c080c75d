// Package elasticclaw is code to copy into ElasticClaw's hub. It builds the commands
// that bootstrapDaytona runs in a sandbox, and mounts the receiver.
//
// This package is not Go API.
package elasticclaw

import (
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/clawguest/clawguest/report/receiver"
)

// Guest builds the commands for one claw's sandbox.
type Guest struct {
	// HubURL is the hub's public address, and Secret what guests' tokens are made from.
	HubURL, Secret, ClawID string
}

// script repeats the identity in every command, since each exec is a fresh shell and
// a replacement sandbox is created without the first one's variables. The hub's
// wrapper strips the arguments of a first statement, so that one needs none.
func (g Guest) script(args ...string) string {
	return strings.Join([]string{
		"true",
		"export CLAWGUEST_HUB=" + shellquote.Join(g.HubURL+Route),
		"export CLAWGUEST_ID=" + shellquote.Join(g.ClawID),
		"export CLAWGUEST_HUB_TOKEN=" + receiver.Token(g.Secret, g.ClawID),
		"clawguest " + shellquote.Join(args...),
	}, "\n")
}

func each(flag string, values []string) (args []string) {
	for _, value := range values {
		args = append(args, flag, value)
	}
	return args
}

// ApplyPolicy follows the hub's model step, which erases fallbacks and timeouts.
func (g Guest) ApplyPolicy(fallbacks ...string) string {
	return g.script(append([]string{"policy", "apply", "--model-timeout", "120s"}, each("--fallback", fallbacks)...)...)
}

// StartGateway replaces the hub's own start of the gateway. A repeat starts nothing.
func (g Guest) StartGateway() string {
	return g.script("run", "--detach", "--restart", "on-failure", "--watch", "claw-bridge",
		"--log", "~/.openclaw/gateway.log", "--", "openclaw", "gateway", "run")
}

// Gate comes after the clones, and must pass before bootstrap_ok=1 and the bridge.
func (g Guest) Gate(repos ...string) string {
	return g.script(append([]string{"gate", "--agent"}, each("--repo", repos)...)...)
}

// Stop comes at teardown, because Daytona sends no SIGTERM to what exec started.
func (g Guest) Stop() string { return g.script("stop") }
