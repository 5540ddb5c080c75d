package sandbox

import (
	"slices"
	"testing"

	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/model"
)

// Claw is a sandbox with a real OpenClaw installed and configured, and a scripted model.
type Claw struct {
	*Sandbox
	Home  *gateway.Home
	Model *model.Server
}

// WithOpenClaw makes the sandbox, and starts only the model.
func WithOpenClaw(t testing.TB, release gateway.Release) *Claw {
	t.Helper()
	server := model.Start(t)
	home := gateway.NewHome(t, release, server.URL())
	return &Claw{Sandbox: at(t, home.Dir, home.Environ()), Home: home, Model: server}
}

// RunGateway starts `clawguest run` with those flags on `openclaw gateway run`.
func (c *Claw) RunGateway(flags ...string) *Process {
	c.T.Helper()
	return c.Start(slices.Concat([]string{"run"}, flags, []string{"--", "openclaw", "gateway", "run"})...)
}
