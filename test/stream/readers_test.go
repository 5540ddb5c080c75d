//go:build real

package stream_test

// This file checks the final event against each program's own schema and reader.

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/cli"
	"github.com/clawguest/clawguest/testenv/model"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func lastLine(text string) string {
	lines := slices.Collect(strings.Lines(text))
	return lines[len(lines)-1]
}

// checkAppServerLine validates a line against the schema that the real Codex generates, for a notification or for an error.
func checkAppServerLine(r rig, line string) {
	r.T.Helper()
	if r.Read("schema/JSONRPCError.json") == "" {
		r.Shell("codex app-server generate-json-schema --out schema").Wait().Want(0)
	}
	name := "schema/JSONRPCError.json"
	if strings.Contains(line, `"method":`) {
		name = "schema/ServerNotification.json"
	}
	schema, err := jsonschema.NewCompiler().Compile(r.Path(name))
	testenv.Must(r.T, err)
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(line))
	testenv.Must(r.T, err)
	if err := schema.Validate(value); err != nil {
		r.T.Errorf("%s does not fit %s: %v", line, name, err)
	}
}

// checkClaudeLine compares a line with the Agent SDK's type SDKResultError: it has each required member, and no unknown one.
func checkClaudeLine(r rig, line string) {
	r.T.Helper()
	var members map[string]any
	testenv.Must(r.T, json.Unmarshal([]byte(line), &members))
	types := r.Release.Types(r.T)
	declaration := regexp.MustCompile(`(?s)type SDKResultError = \{.*?\n\};`).FindString(types)
	if subtype, _ := members["subtype"].(string); !slices.Contains(cli.Words(r.T, declaration, `subtype:`), subtype) {
		r.T.Errorf("the subtype %q is unknown", subtype)
	}
	for _, member := range regexp.MustCompile(`(?m)^    (\w+)(\??): (\w*)`).FindAllStringSubmatch(declaration, -1) {
		value, given := members[member[1]]
		_, isNumber := value.(float64)
		if !given && member[2] == "" || given && isNumber != (member[3] == "number") {
			r.T.Errorf("%s is %v, and its type begins with %s", member[1], value, member[3])
		}
		delete(members, member[1])
	}
	if len(members) > 0 {
		r.T.Errorf("the type has none of %v", members)
	}
}

// checkExecLine compares a line with the one by which the real codex exec was recorded to fail a turn.
func checkExecLine(r rig, line string) {
	r.T.Helper()
	withoutText := func(line string) string {
		var event map[string]any
		testenv.Must(r.T, json.Unmarshal([]byte(line), &event))
		sorted, _ := json.Marshal(event)
		return regexp.MustCompile(`"message":"(\\.|[^"])+"`).ReplaceAllString(string(sorted), `"message":""`)
	}
	own := lastLine(cli.LoadRecordings(r.T, r.Release, cli.CodexExec)["401"].Stdout)
	if withoutText(line) != withoutText(own) {
		r.T.Errorf("the line %s is not shaped as %s", line, own)
	}
}

var lineChecks = map[cli.Form]func(rig, string){
	cli.ClaudeOneShot: checkClaudeLine, cli.ClaudeLongLived: checkClaudeLine, cli.CodexExec: checkExecLine, cli.CodexAppServer: checkAppServerLine,
}

func TestRealProgramsGetOneFinalEventInTheirOwnFormat(t *testing.T) {
	hub := sandbox.StartHub(t)
	for _, release := range cli.Newest() {
		for _, form := range release.Forms() {
			for name, flags := range map[string][]string{"killed": nil, "stalled": {"--stall-after", "2s", "--kill-stalled", "1ms"}} {
				t.Run(release.String()+"_"+form.Name+"_"+name, func(t *testing.T) {
					t.Parallel()
					r := newRig(t, hub, release, form, false)
					r.Model.On("", model.Stall("Hel"))
					session := r.Start("Go.", append(flags, "--final-event")...)
					if flags == nil {
						session.AwaitRequests(1)
						r.Await(inTurn)
						r.Kill(awaitProgram(r, session), syscall.SIGKILL)
					}
					session.Run.Wait()
					line, failure := lastLine(session.Output()), r.Status().Failure
					finalEvent(t, line, "", failure.Message, "("+string(failure.Class)+")")
					lineChecks[form](r, line)
					if n := len(regexp.MustCompile(`"type":"result"|"type":"turn\.(completed|failed)"|"method":"turn/completed"`).FindAllString(session.Output(), -1)); n > 1 {
						t.Errorf("the turn has %d endings", n)
					}
				})
			}
		}
	}
}

func TestRealCodexSchemaFitsAFailedGate(t *testing.T) {
	t.Parallel()
	r := rig{Agent: cli.New(sandbox.New(t), cli.Newest()[1], cli.CodexAppServer)}
	for _, command := range []string{"codex app-server", "harness-server codex"} {
		result := r.Shell(`echo '` + appServerHello + `' | "$CLAWGUEST" run --final-event --final-event-wait 1h --tool no-such-tool -- ` + command).Wait().Want(125)
		checkAppServerLine(r, finalEvent(t, result.Stdout, "", "no-such-tool"))
	}
}

func TestRealAgentSDKIsToldTheCause(t *testing.T) {
	for name, test := range map[string]func(r rig, ask func() *sandbox.Process){
		"healthy": func(r rig, ask func() *sandbox.Process) {
			r.Model.On("", model.Text("Done."))
			if stdout := ask().Wait().Want(0).Stdout; stdout != "success: Done.\n" {
				r.T.Errorf("the program printed %q", stdout)
			}
			r.Await(sandbox.Is(report.StatusStopped, ""))
		},
		"gate": func(r rig, ask func() *sandbox.Process) {
			r.Setenv("CLAWGUEST_TOOLS=no-such-tool")
			ask().Wait().Want(1, "error_during_execution: clawguest: ", "Claude Code returned an error result: clawguest: ", "no-such-tool")
		},
		"killed": func(r rig, ask func() *sandbox.Process) {
			r.Model.On("", model.Stall("Hel"))
			program := ask()
			(&cli.Session{Agent: r.Agent}).AwaitRequests(1)
			r.Kill(sandbox.AgentPID(r.Await(inTurn)), syscall.SIGKILL)
			program.Wait().Want(1, "Claude Code returned an error result: clawguest: agent was killed by SIGKILL")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig{Agent: cli.New(sandbox.New(t), cli.Newest()[0], cli.ClaudeLongLived)}
			installExample(r.Sandbox, "agent-sdk/claude")
			script := installExample(r.Sandbox, "agent-sdk/ask.mjs")
			testenv.Must(t, os.Symlink(r.Release.SDKModules(t), filepath.Join(filepath.Dir(script), "node_modules")))
			test(r, func() *sandbox.Process { return r.Shell("exec node " + script + " Go.") })
		})
	}
}
