//go:build kube

package kube_test

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/cli"
	"github.com/clawguest/clawguest/testenv/egress"
	"github.com/clawguest/clawguest/testenv/model"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func centaurWithCodex(t *testing.T, w *world) {
	centaur(t, w, "codex", cli.Codex, memoryLimit, "10.1.1.1:8080")
}

func centaurWithClaude(t *testing.T, w *world) {
	centaur(t, w, "claude-code", cli.Claude, 2*memoryLimit, "10.1.1.2:8080")
}

func centaur(t *testing.T, w *world, harness, program string, limit int, proxyAddress string) {
	p := w.start(t, w.centaurPod(t, harness, limit, proxyAddress))
	p.id = p.name
	p.await(func(doc report.Document) bool { return sandbox.Running(doc) && doc.Run.Unprompted })
	session := p.attach()
	// prompt gives the agent a turn in which the model makes those replies.
	prompt := func(step string, first model.Reply, rest ...model.Reply) string {
		text := fmt.Sprintf("[%s %s]", harness, step)
		w.model.On(text, first, rest...)
		session.prompt(text)
		return text
	}

	prompt("greets", model.Text("Hello."))
	session.expectEnding()
	p.await(func(doc report.Document) bool { return sandbox.Running(doc) && !doc.Run.Unprompted })

	prompt("is refused", model.BadKey())
	session.expectEnding("API key")
	p.await(sandbox.Is(report.StatusDegraded, report.ModelAuth))
	p.expectEvent(report.ModelAuth)

	// Codex hands back a command that is still running, and starts its hooks as it does so. The build
	// waits until Codex has asked for the rest, so that nothing else takes memory near the limit.
	build := prompt("builds", model.ByAgent(
		model.Call("Bash", object{"command": growingBuild, "timeout": 600_000}),
		model.Call("exec_command", object{"cmd": growingBuild, "yield_time_ms": 250})), untilToolSays("exited 137"))
	if program == cli.Codex {
		w.awaitRequests(t, build, 2)
	}
	p.shell("pidof victim; touch /tmp/go-on")
	session.expectEnding()
	p.await(sandbox.Has(report.ToolOOMKilled))

	w.awaitRequests(t, prompt("is killed", model.NoHeaders()), 1)
	p.shell(fmt.Sprintf(killAgent, program))
	session.expectEnding("clawguest: agent ")
	prompt("goes on", model.Text("Hello again."))
	session.expectEnding()
	// The build's kill keeps the status degraded for some minutes.
	p.await(func(doc report.Document) bool {
		return doc.Ready() && len(doc.Conditions) <= 1 && !sandbox.Has(report.TurnInterrupted)(doc)
	})
	p.awaitStatus(func(s podStatus) bool { return s.container("agent").State.Running != nil })

	// The guard ends no process that the guest did not start, so the kernel takes the container.
	w.awaitRequests(t, prompt("loses its container", model.NoHeaders()), 1)
	p.spawn("victim", "hog")
	p.expectEnding(report.OOMKilled, "")
	p.expectEvent(report.OOMKilled)
}

// killAgent kills a program, or fails if the guest does not follow it yet.
const killAgent = `pid=$(pidof %s)
grep -q "beneath the command is process $pid$" ~/.clawguest/guest.log
kill -KILL $pid`

// growingBuild nears the limit at a pace that follows the machine's, so the guard is never too late.
const growingBuild = `victim await=/tmp/go-on hold=128 creep; echo "the build exited $?"`

// centaurPod is a pod as Centaur's control plane builds it. Every pod has the same variables, and reaches the hub only through a proxy.
func (w *world) centaurPod(t *testing.T, harness string, limit int, proxyAddress string) *manifest {
	// This stands for the ingress that gives the hub its public address.
	ingress := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: "localhost"})
	ingress.Transport, ingress.ErrorLog = w.hub.Transport, log.New(io.Discard, "", 0)
	public := httptest.NewServer(ingress)
	t.Cleanup(func() { _ = public.Config.Close() })
	proxy := egress.Start(t, map[string]string{"hub.example.com": public.URL})
	w.node.Forward(t, proxyAddress, strings.TrimPrefix(proxy.URL, "http://"))

	name := centaurPrefix + harness
	w.create(t, object{"apiVersion": "v1", "kind": "ConfigMap", "metadata": object{"name": name, "namespace": centaurNamespace},
		"data": object{"ca-cert.pem": string(proxy.CA)}})
	token := w.Kubectl(t, "", "exec", "--namespace="+hubNamespace, "deployment/"+hubName, "--", "clawguest-hub", "token", "--fleet", centaurPrefix)
	variables := map[string]string{
		"CLAWGUEST_HUB": "https://hub.example.com", "CLAWGUEST_HUB_TOKEN": strings.TrimSpace(token),
		"HTTPS_PROXY": "http://" + proxyAddress, "NO_PROXY": "model.test", "SSL_CERT_FILE": "/firewall-certs/ca-cert.pem",
	}
	maps.Copy(variables, modelVariables)
	var env []object
	for name, value := range variables {
		env = append(env, object{"name": name, "value": value})
	}
	pod := object{
		"apiVersion": "v1", "kind": "Pod",
		"metadata": object{"labels": object{"centaur.ai/managed-by": "api-rs"}},
		"spec": object{
			"restartPolicy": "Never", "automountServiceAccountToken": false,
			"containers": []any{object{
				"name": "agent", "image": centaurImage, "command": []string{"/entrypoint.sh"}, "args": []string{"harness-server", harness},
				"stdin": true, "env": env,
				"securityContext": object{"runAsUser": 1001, "allowPrivilegeEscalation": false, "capabilities": object{"drop": []string{"ALL"}}},
				"resources":       object{"limits": object{"memory": limit}, "requests": object{"cpu": "400m"}},
				// The proxy's CA is the only volume.
				"volumeMounts": []object{{"name": "ca", "mountPath": "/firewall-certs", "readOnly": true}},
			}},
			"volumes": []object{{"name": "ca", "configMap": object{"name": name}}},
		},
	}
	return &manifest{name: name, namespace: centaurNamespace, whole: pod, template: pod}
}

// attachment is the control plane's connection to a pod: it writes prompts, keeps stdout and discards stderr.
type attachment struct {
	t       *testing.T
	stdin   io.Writer
	stdout  string
	prompts int
}

func (p *pod) attach() *attachment {
	p.awaitStatus(func(s podStatus) bool { return s.Phase == "Running" })
	a := &attachment{t: p.t, stdout: filepath.Join(p.t.TempDir(), "stdout")}
	stdout, err := os.Create(a.stdout)
	testenv.Must(p.t, err)
	defer stdout.Close()
	command := p.w.Command(p.t, "kubectl", "attach", "--namespace="+p.namespace, "--stdin", "--quiet", p.name)
	command.Stdout = stdout
	a.stdin, err = command.StdinPipe()
	testenv.Must(p.t, err)
	testenv.Must(p.t, command.Start())
	p.t.Cleanup(func() { _, _ = command.Process.Kill(), command.Wait() })
	return a
}

func (a *attachment) prompt(text string) {
	a.prompts++
	_, err := fmt.Fprintf(a.stdin, `{"type":"user","message":{"role":"user","content":[{"type":"text","text":%q}]}}`+"\n", text)
	testenv.Must(a.t, err)
}

// endings returns the error of each prompt that has ended, which is empty after a good turn.
// A turn/completed that follows an error of the same turn belongs to that ending.
func (a *attachment) endings() (texts []string) {
	stream, err := os.ReadFile(a.stdout)
	testenv.Must(a.t, err)
	var failedTurns []string
	for line := range strings.Lines(string(stream)) {
		if !strings.HasSuffix(line, "\n") {
			break
		}
		var n struct {
			Method string
			Params struct {
				WillRetry bool
				TurnID    string
				Error     struct{ Message string }
				Turn      struct {
					ID    string
					Error struct{ Message string }
				}
			}
		}
		if err := json.Unmarshal([]byte(line), &n); err != nil {
			a.t.Fatalf("the reader got the line %q: %v", line, err)
		}
		switch {
		case n.Method == "error" && !n.Params.WillRetry:
			texts, failedTurns = append(texts, n.Params.Error.Message), append(failedTurns, n.Params.TurnID)
		case n.Method == "turn/completed" && !slices.Contains(failedTurns, n.Params.Turn.ID):
			texts = append(texts, n.Params.Turn.Error.Message)
		}
	}
	return texts
}

// expectEnding waits for the one ending of the last prompt. Its error must hold each text, and with no texts there must be none.
func (a *attachment) expectEnding(texts ...string) {
	a.t.Helper()
	var endings []string
	eventually(a.t, func() error {
		endings = a.endings()
		if len(endings) < a.prompts {
			return fmt.Errorf("%d prompts have had the endings %q", a.prompts, endings)
		}
		return nil
	})
	last := endings[len(endings)-1]
	if len(endings) > a.prompts || len(texts) == 0 && last != "" {
		a.t.Fatalf("%d prompts have had the endings %q", a.prompts, endings)
	}
	expectText(a.t, "the reader's error", last, texts...)
	a.t.Logf("prompt %d ended with %q", a.prompts, last)
}
