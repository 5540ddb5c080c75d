//go:build real

package docs_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/acpclient"
	"github.com/clawguest/clawguest/testenv/cli"
	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/model"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// inCheckout opens a shell in a checkout of acme/api, with the real Claude Code and Codex and one scripted model.
func inCheckout(t *testing.T) (*reader, *model.Server) {
	s, server := sandbox.New(t), model.Start(t)
	var path []string
	for _, release := range cli.Newest() {
		release.Enter(s)
		path = append(path, pathOf(s))
	}
	s.Setenv("PATH=" + strings.Join(path, ":"))
	cli.ConfigureClaude(s, server)
	cli.ConfigureCodex(s, server)
	s.DropRoot()
	r := newReader(t, s)
	r.must("unset CLAWGUEST_WORKSPACE; cd " + s.Checkout("acme/api"))
	return r, server
}

func TestTheREADMEsExample(t *testing.T) {
	t.Parallel()
	r, server := inCheckout(t)
	server.On("", model.OutOfCredit())
	r.follow("README.md")
}

func TestTheGuideForCI(t *testing.T) {
	t.Parallel()
	const guide = "docs/how-to/ci-job.md"
	testenv.Program(t, "jq")
	hub := sandbox.StartHub(t)
	r, server := inCheckout(t)
	// Nobody has allowed Claude Code to run these.
	server.On("Tag the release.", model.Exec("git tag v1"), model.Exec("git push --tags"), model.Text("Done."))
	r.before["exit 3"] = func() { r.must(`grep '"subtype":"success"' claude.jsonl && grep turn.completed codex.jsonl`) }
	r.before["clawguest doctor"] = func() {
		token := newReader(t, hub.Home).must("{ " + block(t, guide, "sh", "--fleet") + "} 2>/dev/null")
		r.must(fmt.Sprintf("export CLAWGUEST_DELIVER_TIMEOUT=1m CLAWGUEST_HUB=%s CLAWGUEST_ID=ci-1234 CLAWGUEST_HUB_TOKEN=%s", hub.URL(), token))
	}
	r.before["--detach"] = func() {
		hub.Await(t, "ci-1234", func(doc report.Document) bool {
			return doc.Terminal && doc.Failure == nil && doc.Labels["pipeline"] == "nightly"
		})
	}
	r.follow(guide)
}

func TestTheGuideForOpenClaw(t *testing.T) {
	t.Parallel()
	c := sandbox.WithOpenClaw(t, gateway.Find(t, gateway.Versions()[0]).Lean())
	provider := gateway.ProviderConfig(c.Model.URL())
	provider["models"] = []map[string]any{{"id": "claude-haiku-4-5", "name": "Haiku"}}
	c.Home.Set(t, "models.providers.anthropic", provider)
	c.Checkout("acme/api")
	config := c.Read(".openclaw/openclaw.json")
	r := newReader(t, c.Sandbox)
	r.before["degraded:"] = func() {
		c.Model.On("", model.Refusal(400, "invalid_request_error", "The request was refused."))
		client := c.Home.Connect(t)
		client.Turn(t, client.NewSession(t), "Say hello.")
	}
	r.before["clawguest retry"] = func() { c.Model.On("", model.Text("Hello.")) }
	r.follow("docs/how-to/openclaw.md")
	if now := c.Read(".openclaw/openclaw.json"); now != config {
		t.Errorf("the guide has left the config as\n%s", now)
	}
}

func TestTheGuideForACP(t *testing.T) {
	t.Parallel()
	const guide = "docs/how-to/acp.md"
	words := strings.Fields(block(t, guide, "sh", "clawguest run"))
	dashes, targets := slices.Index(words, "--"), acpclient.LiveInCI()
	a := acpclient.New(sandbox.New(t), targets[slices.IndexFunc(targets, func(target acpclient.Target) bool { return target.Program == words[dashes+1] })])
	a.Command = words[dashes+1:]
	a.Model.On("", model.Silence())
	client := a.Start(words[2:dashes]...)
	client.Prompt("one", "Do the task.")
	client.AwaitRequests(1)

	r := newReader(t, a.Sandbox)
	r.before["clawguest wait"] = func() {
		a.Kill(sandbox.AgentPID(a.Status()), syscall.SIGKILL)
		if ending := client.AwaitTurns(1); !strings.Contains(ending, "clawguest: agent was killed by SIGKILL") {
			t.Errorf("the client was told %s", ending)
		}
	}
	r.follow(guide)
}

// kubectlExec stands in for kubectl exec. It runs the command with the variables of the hub or of the pod.
const kubectlExec = `#!/bin/sh
[ "$3 $5" = "exec --" ] || exit 2
. "$HOME/$(basename "$4").env"
shift 5
exec "$@"
`

// TestTheGuideForCentaur runs the example's script with the guide's token and variables. The test of the guide for Kubernetes applies its manifests.
func TestTheGuideForCentaur(t *testing.T) {
	t.Parallel()
	const guide = "docs/how-to/centaur.md"
	var values struct {
		Sandbox struct {
			ExtraEnv map[string]string `yaml:"extraEnv"`
		}
	}
	testenv.Must(t, yaml.Unmarshal([]byte(block(t, guide, "yaml", "extraEnv")), &values))
	script, err := os.ReadFile(filepath.Join(testenv.Root(t), "examples", "centaur", "harness-server"))
	testenv.Must(t, err)

	hub, a := sandbox.StartHub(t), cli.New(sandbox.New(t), cli.Newest()[1], cli.CodexAppServer)
	a.Write("harness-server", string(script))
	a.Write("clawguest-hub.env", "export CLAWGUEST_HUB_SECRET="+sandbox.HubSecret)
	a.Setenv("PATH="+filepath.Dir(a.Write("bin/kubectl", kubectlExec))+":"+pathOf(a.Sandbox), "REAL_HARNESS_SERVER="+testenv.Binary(t, "testenv/harness-server"))
	r := newReader(t, a.Sandbox)
	r.before["exec SANDBOX"] = func() {
		token := regexp.MustCompile(`cgf1_\S+`).FindString(a.Read("printed"))
		// The id would be the pod's host name.
		variables := "export CLAWGUEST_ID=asbx-1\n"
		for name, value := range values.Sandbox.ExtraEnv {
			variables += fmt.Sprintf("export %s=%s\n", name, value)
		}
		a.Write("SANDBOX.env", strings.NewReplacer("https://hub.example.com", hub.URL(), "THE-FLEET-TOKEN", token).Replace(variables))

		stdin, prompts, err := os.Pipe()
		testenv.Must(t, err)
		defer stdin.Close()
		t.Cleanup(func() { prompts.Close() })
		cmd := a.Exec("sh", "-c", ". ./SANDBOX.env; exec ./harness-server codex")
		cmd.Stdin = stdin
		pod := a.Launch(cmd)
		_, err = fmt.Fprintln(prompts, `{"type":"user","message":{"role":"user","content":[{"type":"text","text":"Say hello."}]}}`)
		testenv.Must(t, err)
		testenv.Eventually(t, func() error {
			if output := pod.Output(); !strings.Contains(output, "turn/completed") || !strings.Contains(output, model.DefaultText) {
				return fmt.Errorf("the pod has printed:\n%s", output)
			}
			return nil
		})
		hub.Await(t, "asbx-1", sandbox.Running)
	}
	r.follow(guide)
}
