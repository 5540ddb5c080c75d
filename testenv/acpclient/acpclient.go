// Package acpclient runs the real agents that speak the Agent Client Protocol against a scripted
// model, with the protocol's own library as their client. It is not Go API.
package acpclient

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/cli"
	"github.com/clawguest/clawguest/testenv/model"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

//go:embed client.mjs
var clientScript string

// Target is an agent's release, and the version of the protocol in which the client speaks to it.
type Target struct {
	cli.Release
	Protocol int
}

func (t Target) String() string { return fmt.Sprintf("%s-v%d", t.Release, t.Protocol) }

// Targets lists each agent in each version of the protocol that it speaks.
func Targets() (targets []Target) {
	for _, release := range cli.ACPAgents() {
		targets = append(targets, Target{release, 1})
		if release.Program == cli.ClaudeACP || release.Program == cli.CodexACP {
			targets = append(targets, Target{release, 2})
		}
	}
	return targets
}

// LiveInCI lists the targets that CI runs, which are the cheapest and cover both versions. It replays recordings of the others.
func LiveInCI() []Target {
	agents := cli.ACPAgents()
	return []Target{{agents[0], 1}, {agents[1], 2}}
}

// Agent is a target that is set up in a sandbox.
type Agent struct {
	*sandbox.Sandbox
	Target Target
	Model  *model.Server
	// Command is the agent's command line.
	Command []string
	// Permission is how the client answers when the agent asks for one: "allow", "reject" or "ignore".
	Permission string
}

const openCodeConfig = `{
	"model": "anthropic/claude-sonnet-4-5",
	"permission": {"bash": "ask"},
	"provider": {"anthropic": {"options": {"baseURL": %q, "apiKey": "not-a-key"}}}
}`

const geminiConfig = `{
	"security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": false}},
	"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false, "maxAttempts": 2},
	"privacy": {"usageStatisticsEnabled": false},
	"model": {"name": "gemini-2.5-flash"}
}`

// New sets the target up in s, with a model of its own. Where the agent has a setting for it, a failed call is tried once more.
func New(s *sandbox.Sandbox, target Target) *Agent {
	s.T.Helper()
	a := &Agent{Sandbox: s, Target: target, Model: model.Start(s.T), Command: []string{target.Program}, Permission: "allow"}
	target.Enter(s)
	switch target.Program {
	case cli.ClaudeACP:
		cli.ConfigureClaude(s, a.Model)
	case cli.CodexACP:
		cli.ConfigureCodex(s, a.Model)
		s.Setenv("INITIAL_AGENT_MODE=agent-full-access")
	case cli.OpenCode:
		a.Command = append(a.Command, "acp")
		s.Write(".config/opencode/opencode.json", fmt.Sprintf(openCodeConfig, a.Model.URL()))
		s.Setenv("OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_DEFAULT_PLUGINS=1")
		// It would otherwise recover from an overflow, since the scripted model always gives a summary.
		s.Setenv("OPENCODE_DISABLE_AUTOCOMPACT=1")
	case cli.Gemini:
		a.Command = append(a.Command, "--acp")
		s.Write(".gemini/settings.json", geminiConfig)
		s.Setenv("GOOGLE_GEMINI_BASE_URL="+a.Model.BaseURL(model.Anthropic), "GEMINI_API_KEY=not-a-key")
	}
	s.Write("client.mjs", clientScript)
	return a
}

// Connection is a running client, with the agent that it has started.
type Connection struct {
	*Agent
	// Client has the guest as its child.
	Client *sandbox.Process

	orders *os.File
}

// Start has the client run the agent under `clawguest run` with those flags.
func (a *Agent) Start(flags ...string) *Connection {
	a.T.Helper()
	a.DropRoot()
	stdin, orders, err := os.Pipe()
	testenv.Must(a.T, err)
	defer stdin.Close()
	a.T.Cleanup(func() { orders.Close() })
	client := []string{"node", "client.mjs", cli.ACPLibrary().Package(a.T), strconv.Itoa(a.Target.Protocol), a.Permission, "transcript"}
	cmd := a.Exec("/usr/bin/env", slices.Concat(client, []string{a.Program, "run"}, flags, []string{"--"}, a.Command)...)
	cmd.Stdin = stdin
	if a.Group != nil {
		cmd = a.Group.Enter(cmd)
	}
	c := &Connection{Agent: a, Client: a.Launch(cmd), orders: orders}
	a.T.Cleanup(func() {
		if transcript := c.Transcript(); a.T.Failed() {
			a.T.Logf("the end of the transcript:\n%s", transcript[max(0, len(transcript)-3000):])
		}
	})
	return c
}

// Prompt begins a turn. session is the test's own name for one, which the client creates at its first use.
func (c *Connection) Prompt(session, text string) {
	testenv.Must(c.T, json.NewEncoder(c.orders).Encode(map[string]any{"session": session, "prompt": text}))
}

// Cancel cancels a session's turn.
func (c *Connection) Cancel(session string) {
	testenv.Must(c.T, json.NewEncoder(c.orders).Encode(map[string]any{"session": session, "cancel": true}))
}

// Close has the client close the agent's stdin.
func (c *Connection) Close() { c.orders.Close() }

// AwaitTurns waits until the client has seen n turns end, and returns how the last did.
func (c *Connection) AwaitTurns(n int) string {
	c.T.Helper()
	return c.awaitLines("ended: ", n)
}

// AwaitExit returns the guest's exit code, or its signal.
func (c *Connection) AwaitExit() string {
	c.T.Helper()
	return c.awaitLines("exited: ", 1)
}

func (c *Connection) awaitLines(prefix string, n int) (last string) {
	c.T.Helper()
	testenv.Eventually(c.T, func() error {
		lines := slices.DeleteFunc(strings.Split(c.Client.Output(), "\n"), func(line string) bool { return !strings.HasPrefix(line, prefix) })
		if len(lines) < n {
			return fmt.Errorf("the client has printed %q %d times, want %d", prefix, len(lines), n)
		}
		last = strings.TrimPrefix(lines[n-1], prefix)
		return nil
	})
	return last
}

// AwaitRequests waits until the model has had n requests of turns.
func (c *Connection) AwaitRequests(n int) {
	c.T.Helper()
	testenv.Eventually(c.T, func() error {
		if got := len(c.Model.Requests("")); got < n {
			return fmt.Errorf("the model has had %d requests, want %d", got, n)
		}
		return nil
	})
}

// Transcript has the messages so far, without this machine's paths. Each is on a line that starts with
// "> " if the client wrote it, and with "< " if the agent did.
func (c *Connection) Transcript() string {
	cache, err := testenv.CacheDir()
	testenv.Must(c.T, err)
	return strings.NewReplacer(c.Dir, "/home/agent", filepath.Base(c.Dir), "agent", cache, "/opt").Replace(c.Read("transcript"))
}
