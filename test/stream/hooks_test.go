//go:build real

package stream_test

import (
	"bytes"
	"errors"
	"flag"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/cgroups"
	"github.com/clawguest/clawguest/testenv/cli"
	"github.com/clawguest/clawguest/testenv/model"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// inPrivateEtc runs the test again in a mount namespace where /etc is an overlay, and reports whether this is that run.
func inPrivateEtc(t *testing.T) bool {
	const variable = "CLAWGUEST_TEST_PRIVATE_ETC"
	if dir := os.Getenv(variable); dir != "" {
		testenv.Must(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, ""))
		testenv.Must(t, errors.Join(os.Mkdir(dir+"/upper", 0o755), os.Mkdir(dir+"/work", 0o755)))
		testenv.Must(t, syscall.Mount("overlay", "/etc", "overlay", 0, "lowerdir=/etc,upperdir="+dir+"/upper,workdir="+dir+"/work"))
		testenv.Must(t, errors.Join(os.RemoveAll("/etc/codex"), os.RemoveAll("/etc/claude-code")))
		return true
	}
	testenv.NeedRoot(t, "to mount a private /etc")
	_, subtests, _ := strings.Cut(flag.Lookup("test.run").Value.String(), "/")
	again := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$/"+subtests, "-test.v")
	// Go makes every mount of a new namespace private.
	again.Env, again.SysProcAttr = append(os.Environ(), variable+"="+t.TempDir()), &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	output, err := again.CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	testenv.Need(t, !bytes.Contains(output, []byte("--- SKIP")), "%s", output)
	return false
}

// told counts the times that a request holds text.
func told(request model.Request, text string) int { return bytes.Count(request.Body, []byte(text)) }

const (
	limitLine  = "Memory is limited to 768 MiB"
	killNotice = "A process was killed for lack of memory while this command ran, so"
)

func TestHooks(t *testing.T) { testHooks(t, cli.Newest()) }

func testHooks(t *testing.T, releases []cli.Release) {
	if !inPrivateEtc(t) {
		return
	}
	root := sandbox.New(t)
	// The older Codex may drop the answer of a hook that does not read its stdin.
	const administrators = `{"description":"Ours.","hooks":{"UserPromptSubmit":[{"hooks":[{"type":"command","command":"sed d; echo From the administrator."}]}]}}`
	testenv.Must(t, errors.Join(os.Mkdir("/etc/codex", 0o755), os.WriteFile("/etc/codex/hooks.json", []byte(administrators), 0o644)))
	// With a folder that must stay, Claude Code's hooks too end in a record of what was there.
	testenv.Must(t, os.Mkdir("/etc/claude-code", 0o755))

	user := sandbox.New(t)
	user.DropRoot()
	user.Do("policy", "apply", "--hooks").Want(1, "run this as root")
	root.Do("policy", "apply", "--hooks", "--dry-run").Want(0, "would be installed in /etc/claude-code/")
	root.Shell(`umask 077; "$CLAWGUEST" policy apply --hooks`).Wait().Want(0, "installed in /etc/claude-code/", "installed in /etc/codex/")
	root.Do("policy", "apply", "--hooks").Want(0, "need no change")
	if root.Read(".openclaw/openclaw.json") != "" || root.Read(".clawguest/journal.jsonl") != "" {
		t.Error("installing the hooks has written in the home folder")
	}

	eachRun := func(name string, test func(*testing.T, *cli.Agent)) {
		t.Run(name, func(t *testing.T) {
			for _, release := range releases {
				for _, form := range release.Forms() {
					t.Run(release.String()+"_"+form.Name, func(t *testing.T) {
						t.Parallel()
						a := cli.New(sandbox.New(t), release, form)
						a.Limit(cgroups.Limits{Memory: memoryLimit})
						test(t, a)
					})
				}
			}
		})
	}
	eachRun("installed", hooksTellTheModel)

	copied := root.Path("clawguest")
	root.Shell(`cp "$CLAWGUEST" clawguest && ./clawguest policy apply --hooks`).Wait().Want(0)
	testenv.Must(t, os.Remove(copied))
	eachRun("broken", hooksSayNothing)

	root.Do("policy", "remove").Want(0, "removed from /etc/claude-code/", "removed from /etc/codex/")
	content, err := os.ReadFile("/etc/codex/hooks.json")
	testenv.Must(t, err)
	if left, err := os.ReadDir("/etc/claude-code"); err != nil || len(left) > 0 || string(content) != administrators {
		t.Errorf("the administrator's hooks are now %s, and /etc/claude-code holds %v (%v)", content, left, err)
	}

	// Codex ignores a file with a comment, and the comment is the administrator's to remove.
	testenv.Must(t, os.WriteFile("/etc/codex/hooks.json", []byte("// Ours.\n{}"), 0o644))
	root.Do("policy", "apply", "--hooks").Want(0, "/etc/codex/hooks.json, which is not strict JSON")
}

func hooksTellTheModel(t *testing.T, a *cli.Agent) {
	a.Checkout("acme/api")
	// A state folder that only a flag names must be found too.
	flags := []string{"--repo", "acme/api", "--state-dir", a.Path("state"), "--memory-guard", killer(!a.Form.OneShot)}
	a.Model.On("[first]", model.Exec("true"), hog(t, a.Form.OneShot), model.Exec("true"), model.Text("Done."))
	session := a.Start("[first]", flags...)
	session.AwaitTurns(1)
	requests := a.Model.Requests("[first]")
	if len(requests) != 4 {
		t.Fatalf("the model had %d requests", len(requests))
	}
	for i, request := range requests {
		if notes, notices := told(request, limitLine), told(request, killNotice); notes != 1 || told(request, "Repository acme/api is at") != 1 || notices != i/2 {
			t.Errorf("request %d has the note %d times, and %d notices of a kill", i, notes, notices)
		}
	}
	if n := told(requests[0], "From the administrator."); a.Release.Program == cli.Codex && n != 1 {
		t.Errorf("the model has the administrator's text %d times", n)
	}
	if doc := a.Status(); sandbox.Warns("hooks_not_run")(doc) {
		t.Errorf("the warnings are %+v", doc.Warnings)
	}
	// The manual says that only app-server prints lines about these hooks.
	if added := regexp.MustCompile(`hook[_/]started`).MatchString(session.Output()); added != (a.Form == cli.CodexAppServer) {
		t.Errorf("the hooks add lines to the stream: %t", added)
	}
	if a.Form.OneShot {
		return
	}

	lastRequest := func(prompt string, turns int) model.Request {
		session.Prompt(prompt)
		session.AwaitTurns(turns)
		all := a.Model.Requests("")
		return all[len(all)-1]
	}
	a.Model.On("[again]", model.Text("Done."))
	if n := told(lastRequest("[again]", 2), limitLine); n != 1 {
		t.Errorf("the second turn has the note %d times", n)
	}
	if a.Form == cli.ClaudeLongLived {
		lastRequest("/compact", 3)
		if n := told(lastRequest("[again]", 4), limitLine); n != 1 {
			t.Errorf("after compaction the model has the note %d times", n)
		}
	}
	a.Kill(session.PID(), syscall.SIGKILL)
	session.Run.Wait()
	a.Start("[after]", flags...).AwaitTurns(1)
	if told(a.Model.Requests("[after]")[0], "The last run ended because: agent was killed by SIGKILL") != 1 {
		t.Error("the next run is not told how the last one ended")
	}
}

func hooksSayNothing(t *testing.T, a *cli.Agent) {
	a.Model.On("", model.Exec("true"), model.Text("Done."))
	a.Start("Go.").AwaitTurns(1)
	if requests := a.Model.Requests(""); len(requests) != 2 || told(requests[1], limitLine) != 0 {
		t.Errorf("the model had %d requests, or was given the note", len(requests))
	}
	a.Await(sandbox.Warns("hooks_not_run"))
	a.ExpectRaised()
}
