//go:build real

package guest_test

import (
	"bytes"
	"encoding/base64"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/checkouts"
	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/model"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// The canary looks like no secret, so no redactor can be what stops it.
const canary = "yellowbirdsong"

// tap passes connections on to the hub, and appends what guests send to a file.
func tap(t *testing.T, hub *sandbox.Hub, path string) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	record, err := os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	testenv.Must(t, err)
	t.Cleanup(func() { listener.Close(); record.Close() })
	go func() {
		for guest, err := listener.Accept(); err == nil; guest, err = listener.Accept() {
			if receiver, err := net.Dial("tcp", hub.Address); err == nil {
				go func() { _, _ = io.Copy(receiver, io.TeeReader(guest, record)); receiver.Close() }()
				go func() { _, _ = io.Copy(guest, receiver); guest.Close() }()
			}
		}
	}()
	return listener.Addr().String()
}

// converseInCanaries runs an agent whose name, ids, prompt, tool calls, reply and error all hold the canary.
func converseInCanaries(s *sandbox.Sandbox) {
	const call = `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"@","update":` +
		`{"sessionUpdate":"tool_call","toolCallId":"@","name":"@","kind":"@","title":"@","rawInput":{"@":"@"},"status":"failed","rawOutput":"@"}}}` + "\n"
	for name, lines := range map[string]string{
		"requests": `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":1,"clientInfo":{"name":"@"}}}
{"jsonrpc":"2.0","id":"@","method":"session/prompt","params":{"sessionId":"@","prompt":[{"type":"text","text":"@"}]}}
`,
		"answers": `{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":1,"agentInfo":{"name":"@","version":"1.2.3-@"}}}
` + strings.Repeat(call, 5) + `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"@","update":{"sessionUpdate":"agent_message_chunk","content":{"text":"@"}}}}
{"jsonrpc":"2.0","id":"@","error":{"code":-32003,"message":"@","data":{"errorKind":"@","poolId":"@"}}}
`,
	} {
		s.Write(name, strings.ReplaceAll(lines, "@", canary))
	}
	// The requests wait until the agent has started, as those of a client may.
	s.Shell(`{ until [ -e started ]; do sleep 0.02; done; cat requests; } | "$CLAWGUEST" run -- sh -c ': >started; cat >/dev/null; cat answers' | cat`).
		Wait().Want(0, "usage limit", "5 times")
}

func TestNoCanaryLeavesTheSandbox(t *testing.T) {
	gateway.EachRelease(t, func(t *testing.T, release gateway.Release) {
		hub, s := sandbox.StartHub(t), sandbox.WithOpenClaw(t, release)
		address := tap(t, hub, s.Path("wire"))
		hub.Enrol(s.Sandbox, "grpc", "c1")
		s.Setenv("CLAWGUEST_HUB=grpc://"+address, "TASK="+canary, "SOME_TOKEN="+canary)
		key := newAgeKey(t)
		s.Setenv("CLAWGUEST_SEAL_TO=" + key.public)
		forms := canary + " " + base64.StdEncoding.EncodeToString([]byte(canary)) + " yellow\x1b[31mbird\x1b[0msong"

		// Remote URLs, git's complaints and a tool's output.
		server := checkouts.Serve(t, "acme/web")
		server.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { http.Error(w, forms, http.StatusTeapot) })
		checkouts.CredentialHelper(t, s.Dir, checkouts.Token)
		checkouts.Shell(t, s.Checkout("acme/api"), "git remote set-url origin https://u:"+canary+"@host.invalid/"+canary+"/api")
		s.Do("gate", "--clone", "--clone-base", server.URL, "--repo", "acme/api", "--repo", "acme/web", "--env", "TASK",
			"--repo", strings.Replace(server.URL, "://", "://u:"+canary+"@", 1)+"/acme/lib", "--tool", s.Write("tool", "#!/bin/sh\necho '"+forms+"'\n")+">=1").Want(1)

		// An agent's arguments and last words.
		s.Do("run", "--", "./"+canary).Want(127)
		s.Do("run", "--", "sh", "-c", `echo "FATAL ERROR: $0 JavaScript heap out of memory" >&2; kill -ABRT $$`, forms).Want(134)

		// A program's name, and a post-mortem. Its key opens the task's words, and still no secret.
		testenv.Must(t, os.Symlink(sandbox.Victim(t), s.Path(canary)))
		named := s.Start("run", "--", "sh", "-c", `echo "Cannot find module 'yellowhammer' $0"; ./$TASK hold=20; true`, forms)
		s.Await(sandbox.Running)
		awaitMeasured(s.Sandbox, "other", 20<<20)
		s.Kill(sandbox.AgentPID(s.Status()), syscall.SIGKILL)
		named.Wait()
		if text := key.open(hub, "yellowhammer"); strings.Contains(text, "song") {
			t.Errorf("the sealed post-mortem holds a secret:\n%s", text)
		}

		// Both directions of the Agent Client Protocol.
		converseInCanaries(s.Sandbox)

		// A config that the gateway quotes.
		s.Home.Set(t, canary, forms)
		s.RunGateway().Wait()
		s.Home.Set(t, canary, nil)

		// Prompts, tool calls, replies, provider errors and a sidecar's command.
		s.Home.Set(t, "gateway.auth.password", canary+"-password")
		run := s.RunGateway("--sidecar", "bridge=sh -c 'echo "+canary+"; exit 1'", "--restart-limit", "0")
		agent := sandbox.AgentPID(s.Await(report.Document.Ready))
		echo, read := model.Elevated("echo "+forms), model.Call("read", map[string]any{"path": canary})
		s.Model.On("[task]", echo, echo, echo, read, read, read, model.Refusal(http.StatusBadRequest, canary, forms))
		client := s.Home.Connect(t)
		client.Turn(t, client.NewSession(t), "[task] "+forms)
		s.Await(sandbox.Has(report.ModelError))
		s.Kill(agent, syscall.SIGKILL)
		run.Wait()

		// To a destination that it has not met, the guest sends its whole journal.
		s.Do("gate", "--hub", "http://"+address).Want(0)
		sent := regexp.MustCompile(`"age_file":"[^"]*`).ReplaceAllFunc([]byte(s.Read("wire")), func(field []byte) []byte {
			file, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(string(field), `"age_file":"`))
			testenv.Must(t, err)
			return file
		})
		for _, class := range []string{"workspace_incomplete", "heap_exhausted", "config_invalid", "sidecar_stopped", "tool_policy_loop", "tool_error_loop", "model_error", "model_rate_limited", "missing_module", "age-encryption.org/v1"} {
			if !bytes.Contains(sent, []byte(class)) {
				t.Errorf("the tap did not see %s", class)
			}
		}
		traces := []string{"yellow", "song"}
		for offset := range 3 {
			traces = append(traces, base64.StdEncoding.EncodeToString([]byte(canary[offset:offset+9])))
		}
		for _, trace := range traces {
			if at := bytes.Index(sent, []byte(trace)); at >= 0 {
				t.Errorf("a canary left the sandbox: %q", sent[max(0, at-100):min(len(sent), at+100)])
			}
		}
	})
}
