package elasticclaw

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/clawguest/clawguest/report/receiver"
)

// Commands builds the scripts that the hub runs in one claw's sandbox. Each may be repeated.
type Commands struct {
	hub, id, token string
	allowCleartext bool
}

// Commands returns those for a claw.
func (a *Adapter) Commands(clawID string) Commands {
	return Commands{strings.TrimRight(a.options.HubURL, "/") + Route, clawID, receiver.Token(a.options.Secret, clawID), a.options.AllowCleartext}
}

// opening comes first in every script. The hub's wrapper strips the arguments of a first
// statement, so that one needs none. The hub installs Node and OpenClaw beneath nvm's folder.
const opening = `true
export PATH="$HOME/.local/bin:/usr/local/share/nvm/current/bin:$PATH"
`

// script repeats the identity, since each exec is a fresh shell and a replacement
// sandbox is created without the first one's variables.
func (c Commands) script(body string) string {
	identity := "export " + shellquote.Join("CLAWGUEST_HUB="+c.hub, "CLAWGUEST_ID="+c.id, "CLAWGUEST_HUB_TOKEN="+c.token)
	if c.allowCleartext {
		identity += " CLAWGUEST_HUB_ALLOW_CLEARTEXT=true"
	}
	return opening + identity + "\n" + body
}

func clawguest(args ...string) string { return "clawguest " + shellquote.Join(args...) }

func each(flag string, values []string) (args []string) {
	for _, value := range values {
		args = append(args, flag, value)
	}
	return args
}

// Install downloads a release archive of clawguest with that SHA-256, and puts the
// program ahead of any in the image. If the download fails, the one that is there serves.
func (Commands) Install(archiveURL, sha256 string) string {
	return opening + `mkdir -p ~/.local/bin && cd "$(mktemp -d ~/.local/bin/.clawguest-XXXXXX)" || exit
trap 'rm -r "$PWD"' EXIT
curl -fsSL --max-time 60 -o archive ` + shellquote.Join(archiveURL) + ` &&
  echo ` + shellquote.Join(sha256+"  archive") + ` | sha256sum --check --quiet &&
  tar -xzf archive clawguest && ./clawguest version && mv -f clawguest .. ||
  { echo "clawguest could not be downloaded; trying the installed one"; clawguest version; }`
}

const (
	defaultModelTimeout = 2 * time.Minute
	// cloneTimeout is the hub's own limit on the clones.
	cloneTimeout = 2 * time.Minute
)

// ApplyPolicy follows the hub's model step, which erases fallbacks and timeouts. [Adapter.Start] runs it with a workflow's own.
func (c Commands) ApplyPolicy(fallbacks ...string) string {
	return c.applyPolicy(defaultModelTimeout, fallbacks)
}

func (c Commands) applyPolicy(timeout time.Duration, fallbacks []string) string {
	return c.script(clawguest(slices.Concat([]string{"policy", "apply", "--model-timeout", fmt.Sprintf("%.0fs", timeout.Seconds())}, each("--fallback", fallbacks))...))
}

// checkWorkspace runs the gate before there is an agent.
func (c Commands) checkWorkspace(repos []string, clone bool) string {
	args := append([]string{"gate", "--openclaw", "--json"}, each("--repo", repos)...)
	if clone {
		args = append(args, "--clone", "--clone-timeout", cloneTimeout.String())
	}
	return c.script(clawguest(args...))
}

// endBridge ends the hub's bridge, which may be frozen, and then the loop that would restart it.
// The loop must reap the bridge first, since the hub takes a zombie for a bridge that runs.
const endBridge = `true
pidfile=~/.openclaw/run/claw-bridge.pid
loop=$(cat "$pidfile" 2>/dev/null) && grep -qa claw-bridge "/proc/$loop/cmdline" || exit 0
for bridge in $(pgrep -x -P "$loop" claw-bridge); do
  kill -KILL "$bridge"
  while [ -e "/proc/$bridge" ]; do sleep 0.1; done
done
kill -KILL "$loop"
rm -f "$pidfile"`

const startGateway = "clawguest run --detach --restart on-failure --watch claw-bridge --log ~/.openclaw/gateway.log -- openclaw gateway run"

// StartGateway replaces the hub's own start of the gateway, and returns within 100 s.
func (c Commands) StartGateway() string { return c.script(startGateway) }

// Gate comes after the clones, and must pass before bootstrap_ok=1 and the bridge.
func (c Commands) Gate(repos ...string) string {
	return c.script(clawguest(slices.Concat([]string{"gate", "--agent"}, each("--repo", repos))...))
}

// KeepAlive replaces the hub's periodic no-op, and returns at once. It brings a dead guest
// back, and hands a living one the present token. Before the gateway's first start, and
// after its end, it does nothing.
func (c Commands) KeepAlive() string {
	return c.script(`if clawguest status --check >/dev/null 2>&1 || clawguest status 2>&1 | grep -q ^offline; then
  setsid ` + startGateway + ` </dev/null >/dev/null 2>&1 &
fi`)
}

// Stop comes at teardown, because Daytona sends no SIGTERM to what exec started. It needs no claw's id.
func Stop() string { return opening + "clawguest stop" }
