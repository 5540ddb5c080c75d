//go:build real

package stream_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/cli"
	"github.com/clawguest/clawguest/testenv/model"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// Healthy work lasts for quietTime, which is well over the limit.
const stallAfter, quietTime = "5s", 12

var (
	allForms = []cli.Form{cli.ClaudeOneShot, cli.CodexExec, cli.ClaudeLongLived, cli.CodexAppServer}
	// textForms are the command lines with which the programs print no events.
	textForms = map[cli.Form][]string{
		cli.ClaudeOneShot: {"claude", "-p", "--dangerously-skip-permissions", "Go."},
		cli.CodexExec:     {"codex", "exec", "--skip-git-repo-check", "-s", "danger-full-access", "Go."},
	}
	done = model.Text(model.DefaultText)
)

// starting has a place for each agent that has yet to call its model. A start takes much processor
// time, and twenty at once would starve the agents that are in a turn for longer than stallAfter.
var starting = make(chan struct{}, 3)

// newAgent returns once it is this agent's turn to start.
func newAgent(t *testing.T, form cli.Form) *cli.Agent {
	testenv.Program(t, "python3")
	releases := cli.Newest()
	a := cli.New(sandbox.New(t), releases[slices.IndexFunc(releases, func(r cli.Release) bool { return r.Program == form.Program })], form)
	starting <- struct{}{}
	go func(ctx context.Context) {
		for ctx.Err() == nil && len(a.Model.All()) == 0 {
			time.Sleep(20 * time.Millisecond)
		}
		<-starting
	}(t.Context())
	return a
}

// together returns a way to run subtests all at once. They mostly wait, so they need not be held to one for each core.
func together(t *testing.T) (run func(name string, test func(*testing.T)), wait func()) {
	t.Parallel()
	var running sync.WaitGroup
	return func(name string, test func(*testing.T)) { running.Go(func() { t.Run(name, test) }) }, running.Wait
}

func runAsText(a *cli.Agent, flags ...string) *sandbox.Process {
	return a.Sandbox.Start(slices.Concat([]string{"run", "--stall-after", stallAfter}, flags, []string{"--"}, textForms[a.Form])...)
}

func stalledOn(what string) sandbox.Condition {
	return func(doc report.Document) bool {
		return doc.Failure != nil && doc.Failure.Class == report.TurnStalled && doc.Failure.Evidence.WaitingOn == what
	}
}

// stalls lists what each stall in the journal waited on.
func stalls(s *sandbox.Sandbox) (waitedOn []string) {
	for _, r := range s.Reports() {
		if r.Failure != nil && r.Failure.Class == report.TurnStalled {
			waitedOn = append(waitedOn, r.Failure.Evidence.WaitingOn)
		}
	}
	return waitedOn
}

// listen returns the port of a server that sends a byte five times a second for that long, and then closes. With 0 it stays silent.
func listen(t *testing.T, seconds int) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		for range 5 * seconds {
			_, _ = conn.Write([]byte("x"))
			time.Sleep(200 * time.Millisecond)
		}
		if seconds == 0 {
			<-t.Context().Done()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

func download(port int) string {
	return fmt.Sprintf(`python3 -c 'import socket; socket.create_connection(("127.0.0.1", %d)).makefile().read()'`, port)
}

const idleServer = "python3 -m http.server --bind 127.0.0.1 0"

func TestAStuckCommandIsNamedAndEndedAlone(t *testing.T) {
	run, wait := together(t)
	defer wait()
	for i, c := range []struct{ waitsOn, command, program string }{
		{report.WaitingOnInput, "mkfifo p; cat 0<> p", "cat"},
		{report.WaitingOnLock, "exec 9> f; flock 9; flock f true", "flock"},
		{report.WaitingOnServer, idleServer, "python"},
		{report.WaitingOnNetwork, download(listen(t, 0)), "python"},
		{report.WaitingOnTool, "python3 -c 'import signal; open(\"/proc/self/comm\", \"w\").write(\"secret\"); signal.pause()'", ""},
	} {
		for _, form := range []cli.Form{allForms[i%2], allForms[3-i%2]} {
			run(c.waitsOn+"_"+form.Name, func(t *testing.T) {
				a := newAgent(t, form)
				a.Wrapped = !form.OneShot
				a.Model.On("", model.Exec(c.command), done)
				session := a.Start("Go.", "--stall-after", stallAfter, "--kill-stalled", "1s")
				session.AwaitTurns(1)
				doc := a.Await(func(doc report.Document) bool { return doc.Failure == nil && doc.Turn == nil })
				if last := doc.LastFailure; last == nil || last.Evidence.Program != c.program || !slices.Equal(stalls(a.Sandbox), []string{c.waitsOn}) {
					t.Errorf("the stalls are %q, and the last failure is %+v", stalls(a.Sandbox), last)
				}
				if requests := a.Model.Requests(""); len(requests) != 2 || told(requests[1], "was ended because it had stalled") != 1 {
					t.Errorf("the model had %d requests, and was not told once of the stall", len(requests))
				}
				if form.OneShot {
					session.Run.Wait().Want(0)
				}
			})
		}
	}
}

func TestQuietWorkIsNoStall(t *testing.T) {
	run, wait := together(t)
	defer wait()
	const work = `python3 -c 'import time; end = time.time() + %d` + "\n" + `while time.time() < end: sum(range(400000)); time.sleep(0.05)'`
	build := fmt.Sprintf(work, quietTime)
	pieces := slices.Repeat([]string{"word "}, 2*quietTime)
	cases := []struct {
		name  string
		reply func(*testing.T) model.Reply
		warns bool
	}{
		{"build", func(*testing.T) model.Reply { return model.Exec(build + " | cat") }, false},
		{"download", func(t *testing.T) model.Reply { return model.Exec(download(listen(t, quietTime))) }, false},
		{"long-reply", func(*testing.T) model.Reply { return model.Slow(500*time.Millisecond, pieces...) }, false},
		{"sleep", func(*testing.T) model.Reply { return model.Exec(fmt.Sprintf("sleep %d | cat", quietTime)) }, true},
		{"busy-lock", func(*testing.T) model.Reply {
			return model.Exec("(exec 9> f; flock 9; touch held; " + build + ") & until [ -e held ]; do sleep 0.1; done; flock f true")
		}, false},
	}
	for i, c := range cases {
		for j, form := range allForms[:2] {
			asText := (i+j)%2 == 1
			run(fmt.Sprintf("%s_%s_text=%t", c.name, form.Name, asText), func(t *testing.T) {
				a := newAgent(t, form)
				a.Model.On("", c.reply(t), done)
				if flags := []string{"--stall-after", stallAfter, "--kill-stalled", "100ms"}; asText {
					runAsText(a, flags...).Wait().Want(0)
				} else {
					a.Start("Go.", flags...).Run.Wait().Want(0)
				}
				a.ExpectRaised()
				warned := slices.ContainsFunc(a.Reports(), func(r report.Report) bool {
					return r.Kind == report.KindWarning && strings.Contains(r.Warning.Message, "(sleep) has been waiting on a timer")
				})
				if warned != c.warns || sandbox.Warns("turn_waiting")(a.Status()) {
					t.Errorf("there was a warning: %t; the warnings are now %+v", warned, a.Status().Warnings)
				}
			})
		}
	}
}

func TestASilentModelEndsTheAgentInAnyOutputMode(t *testing.T) {
	run, wait := together(t)
	defer wait()
	for name, reply := range map[string]model.Reply{"silent": model.Silence(), "keep-alives": model.Midway("Hel", model.KeepAlives())} {
		for i, form := range allForms[:2] {
			run(name+"_"+form.Name, func(t *testing.T) {
				a := newAgent(t, form)
				a.Model.On("", reply)
				flags := []string{"--stall-after", stallAfter, "--kill-stalled", "1s", "--termination-log", a.Path("termination")}
				if (i == 0) == (name == "silent") {
					runAsText(a, flags...).Wait().Want(124)
				} else {
					a.Start("Go.", flags...).Run.Wait().Want(124)
				}
				doc := a.Expect(stalledOn(report.WaitingOnModel))
				if doc.Status != report.StatusStopped || *doc.Run.ExitCode != 124 || !strings.HasPrefix(a.Read("termination"), "turn_stalled") {
					t.Errorf("the status is %s, and the termination log has %q", doc.Status, a.Read("termination"))
				}
				a.Do("postmortem").Want(0, "== Waiting on\nmodel")
			})
		}
	}
}

// toolServer is an MCP server whose one tool works for that many seconds, or never answers if that is 0.
const toolServer = `import json, sys, time
for line in sys.stdin:
    request = json.loads(line)
    method, result = request.get("method"), {}
    if method == "initialize":
        result = {"protocolVersion": request["params"]["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}
    elif method == "tools/list":
        result = {"tools": [{"name": "ask", "inputSchema": {"type": "object"}}]}
    elif method == "tools/call":
        if sys.argv[1] == "0":
            continue
        end = time.time() + int(sys.argv[1])
        while time.time() < end:
            sum(range(400000)); time.sleep(0.05)
        result = {"content": [{"type": "text", "text": "answer"}]}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
`

func TestAToolServerThatNeverAnswers(t *testing.T) {
	run, wait := together(t)
	defer wait()
	for _, seconds := range []int{0, quietTime} {
		run(fmt.Sprint(seconds), func(t *testing.T) {
			a := newAgent(t, cli.ClaudeOneShot)
			config, err := json.Marshal(map[string]any{"mcpServers": map[string]any{"s": map[string]any{
				"command": "python3", "args": []string{a.Write("server.py", toolServer), fmt.Sprint(seconds)},
			}}})
			testenv.Must(t, err)
			a.Flags = []string{"--mcp-config", string(config)}
			a.Model.On("", model.Call("mcp__s__ask", map[string]any{}), done)
			session := a.Start("Go.", "--stall-after", stallAfter)
			if seconds == 0 {
				a.Await(func(doc report.Document) bool {
					return stalledOn(report.WaitingOnTool)(doc) && doc.Failure.CauseID == "stall_tool_call"
				})
				return
			}
			session.Run.Wait().Want(0)
			a.ExpectRaised()
			if requests := a.Model.Requests(""); told(requests[len(requests)-1], `"answer"`) == 0 {
				t.Error("the tool server was not called")
			}
		})
	}
}

func TestASubAgentsCommandIsOnTheSameClock(t *testing.T) {
	run, wait := together(t)
	defer wait()
	for command, want := range map[string][]string{
		idleServer: {report.WaitingOnServer},
		fmt.Sprintf("for i in $(seq %d); do sleep 0.2; done", 5*quietTime): nil,
	} {
		run(fmt.Sprint(want), func(t *testing.T) {
			a := newAgent(t, cli.ClaudeOneShot)
			delegate := model.Call("Agent", map[string]any{"description": "Work", "prompt": "[part]", "subagent_type": "general-purpose"})
			a.Model.On("[whole]", model.AtFirst(1, delegate, done), done)
			a.Model.On("[part]", model.Exec(command), done)
			a.Start("[whole]", "--stall-after", stallAfter, "--kill-stalled", "1s").Run.Wait().Want(0)
			if got := stalls(a.Sandbox); !slices.Equal(got, want) || len(a.Model.Requests("[part]")) < 2 {
				t.Errorf("the stalls are %q, and the sub-agent made %d requests", got, len(a.Model.Requests("[part]")))
			}
			a.Expect(sandbox.Is(report.StatusStopped, ""))
		})
	}
}

func TestAnIdleJobHoldsAnAnsweredAgentOpen(t *testing.T) {
	t.Parallel()
	a := newAgent(t, cli.ClaudeOneShot)
	a.Model.On("", model.AtFirst(1, model.Call("Bash", map[string]any{"command": idleServer, "run_in_background": true}), done), done)
	session := a.Start("Go.", "--stall-after", stallAfter, "--kill-stalled", "1s")
	session.Run.Wait().Want(0)
	if last := a.Expect(sandbox.Is(report.StatusStopped, "")).LastFailure; last == nil || last.Reason != "held_open" || last.Evidence.WaitingOn != report.WaitingOnServer {
		t.Errorf("the last failure is %+v", last)
	}
}

func TestALongLivedAgentMayIdle(t *testing.T) {
	run, wait := together(t)
	defer wait()
	for _, form := range allForms[2:] {
		run(form.Name, func(t *testing.T) {
			a := newAgent(t, form)
			a.Wrapped = true
			a.Model.On("", model.Exec("setsid "+idleServer+" > /dev/null 2>&1 &"), done)
			a.Start("Go.", "--stall-after", stallAfter, "--kill-stalled", "100ms").AwaitTurns(1)
			time.Sleep(quietTime * time.Second)
			a.Expect(sandbox.Running)
			a.ExpectRaised()
		})
	}
}

func TestAReaderThatStopsIsWaitedOn(t *testing.T) {
	t.Parallel()
	a := newAgent(t, cli.ClaudeOneShot)
	a.Model.On("", model.Slow(0, slices.Repeat([]string{strings.Repeat("word ", 200)}, 3000)...))
	reader, writer, err := os.Pipe()
	testenv.Must(t, err)
	defer reader.Close()
	defer writer.Close()
	cmd := a.Exec(a.Program, "run", "--stall-after", stallAfter, "--kill-stalled", "1s", "--stop-timeout", "1s", "--",
		"claude", "-p", "--output-format", "stream-json", "--verbose", "--include-partial-messages", "Go.")
	cmd.Stdout = writer
	a.Launch(cmd).Wait().Want(124)
	a.Expect(stalledOn(report.WaitingOnReader))
}

func TestAnUnansweredQuestionIsAnApproval(t *testing.T) {
	run, wait := together(t)
	defer wait()
	for _, answered := range []bool{false, true} {
		run(fmt.Sprint(answered), func(t *testing.T) {
			a := newAgent(t, cli.ClaudeLongLived)
			a.Restricted, a.Flags = true, []string{"--permission-prompt-tool", "stdio"}
			command := fmt.Sprintf("for i in $(seq %d); do touch made; sleep 0.2; done", 5*quietTime)
			a.Model.On("", model.Exec(command), done)
			session := a.Start("Go.", "--stall-after", stallAfter)
			if !answered {
				a.Await(stalledOn(report.WaitingOnApproval))
				return
			}
			var id string
			testenv.Eventually(t, func() error {
				_, rest, _ := strings.Cut(session.Output(), `"request_id":`)
				return json.NewDecoder(strings.NewReader(rest)).Decode(&id)
			})
			session.Feed(fmt.Sprintf(`{"type":"control_response","response":{"subtype":"success","request_id":%q,"response":{"behavior":"allow","updatedInput":{"command":%q}}}}`+"\n", id, command))
			session.AwaitTurns(1)
			a.AwaitFile("made", "")
			a.ExpectRaised()
		})
	}
}

func TestAHangAfterEndlessRetriesIsAStall(t *testing.T) {
	t.Parallel()
	a := newAgent(t, cli.ClaudeOneShot)
	a.Setenv("CLAUDE_CODE_MAX_RETRIES=20")
	recovered := make(chan struct{})
	a.Model.On("", func(r *model.Response) {
		select {
		case <-recovered:
			model.Exec("true")(r)
		default:
			model.HTTPError(429)(r)
		}
	}, model.Silence())
	a.Start("Go.", "--stall-after", "2s")
	a.Await(sandbox.Has(report.ModelRateLimited))
	close(recovered)
	a.Await(stalledOn(report.WaitingOnModel))
}

func TestAWrapperIsJudgedThroughALogThatIsStdout(t *testing.T) {
	t.Parallel()
	a := newAgent(t, cli.ClaudeOneShot)
	a.Model.On("", model.BadKey())
	a.Write("wrapper", "#!/bin/sh\nclaude -p --output-format stream-json --verbose Go.\n")
	a.Shell(`("$CLAWGUEST" run --log /dev/stdout -- ./wrapper | cat) > out`).Wait()
	a.Expect(sandbox.Is(report.StatusStopped, report.ModelAuth))
}

func TestTheGateRefusesOnlyWhatCannotWork(t *testing.T) {
	t.Parallel()
	testenv.NeedRoot(t, "to run the programs as root, with and without its capabilities")
	asRoot := func(a *cli.Agent, script string) sandbox.Result {
		cmd := a.Exec("/bin/sh", "-c", script)
		cmd.SysProcAttr.Credential, cmd.Env = nil, append(cmd.Env, "CLAWGUEST="+a.Program)
		testenv.Chown(t, a.Dir, 0, 0)
		return a.Launch(cmd).Wait()
	}
	t.Run("claude", func(t *testing.T) {
		a := newAgent(t, cli.ClaudeOneShot)
		const claude = "claude -p --dangerously-skip-permissions Go."
		asRoot(a, claude).Want(1, "root")
		asRoot(a, `"$CLAWGUEST" run -- `+claude).Want(125, "IS_SANDBOX=1")
		asRoot(a, `"$CLAWGUEST" status --json`).Want(0, `"gate_bypass_as_root"`)
		asRoot(a, `IS_SANDBOX=1 "$CLAWGUEST" run -- `+claude).Want(0, model.DefaultText)
		a.Write("own/claude", "#!/bin/sh\nIS_SANDBOX=1 exec claude \"$@\"\n")
		asRoot(a, `"$CLAWGUEST" run -- own/`+claude).Want(0, model.DefaultText)
	})
	t.Run("codex", func(t *testing.T) {
		a := newAgent(t, cli.CodexExec)
		const run, powerless = `"$CLAWGUEST" run -- codex exec --skip-git-repo-check Go. -s `, "setpriv --bounding-set=-all --inh-caps=-all "
		asRoot(a, powerless+run+"workspace-write").Want(125, "sandbox cannot start")
		asRoot(a, powerless+run+"danger-full-access").Want(0, model.DefaultText)
		asRoot(a, run+"workspace-write").Want(0, model.DefaultText)
	})
}
