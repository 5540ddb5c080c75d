package sandbox

import (
	"fmt"
	"slices"
	"testing"

	"github.com/clawguest/clawguest/testenv"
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
	return Around(t, gateway.NewHome(t, release, server.URL()), server)
}

// Around makes a sandbox of a home that is set up already.
func Around(t testing.TB, home *gateway.Home, server *model.Server) *Claw {
	t.Helper()
	// A start takes minutes on a machine that is starting several gateways.
	environ := append(home.Environ(), "CLAWGUEST_START_TIMEOUT="+testenv.Patience.String())
	return &Claw{Sandbox: at(t, home.Dir, environ), Home: home, Model: server}
}

// RunGateway starts `clawguest run` with those flags on `openclaw gateway run`.
func (c *Claw) RunGateway(flags ...string) *Process {
	c.T.Helper()
	return c.Start(slices.Concat([]string{"run"}, flags, []string{"--", "openclaw", "gateway", "run"})...)
}

// leak makes a Node process take memory, outside its heap, once a file with its pid appears.
const leak = `const kept = [], sign = process.env.HOME + "/leak-" + process.pid;
setInterval(() => { while (require("fs").existsSync(sign)) kept.push(Buffer.alloc(1 << 26, 1)); }, 50).unref();`

// PrepareLeak lets [Claw.Leak] work on the gateways that start from now on.
func (c *Claw) PrepareLeak() { c.Setenv("NODE_OPTIONS=--require " + c.Write("leak.cjs", leak)) }

// Leak makes a gateway take memory until the kernel kills it.
func (c *Claw) Leak(pid int) { c.Write(fmt.Sprint("leak-", pid), "") }
