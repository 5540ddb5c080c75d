package guest_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/guest/postmortem"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// ageKey is a key pair from the ordinary age program.
type ageKey struct {
	t            *testing.T
	file, public string
}

func newAgeKey(t *testing.T) ageKey {
	key := ageKey{t: t, file: filepath.Join(t.TempDir(), "key.txt")}
	keygen := testenv.Program(t, "age-keygen")
	testenv.Must(t, exec.Command(keygen, "-o", key.file).Run())
	public, err := exec.Command(keygen, "-y", key.file).Output()
	testenv.Must(t, err)
	key.public = strings.TrimSpace(string(public))
	return key
}

// open waits until the hub has a sealed post-mortem of the guest c1 that holds want, and returns its text.
func (k ageKey) open(hub *sandbox.Hub, want string) (text string) {
	k.t.Helper()
	testenv.Eventually(k.t, func() error {
		status, sealed := hub.Call(k.t, http.MethodGet, "/v1/guests/c1/postmortem", "")
		decrypt := exec.Command(testenv.Program(k.t, "age"), "-d", "-i", k.file)
		decrypt.Stdin = strings.NewReader(sealed)
		plain, err := decrypt.Output()
		text = string(plain)
		if err != nil || !strings.Contains(text, want) {
			return fmt.Errorf("the hub answers %d, and age gives %q and %w", status, text, err)
		}
		return nil
	})
	return text
}

func postMortemOf(s *sandbox.Sandbox) (p postmortem.PostMortem) {
	s.T.Helper()
	testenv.Must(s.T, json.Unmarshal([]byte(s.Do("postmortem", "--json").Want(0).Stdout), &p))
	return p
}

const lastWords = `echo "my key is $MY_API_KEY, and $(cat .openclaw/key)"; echo "Error: Cannot find module 'left-pad'" >&2;`

func TestAPostMortemOutlastsTheGuest(t *testing.T) {
	for name, flags := range map[string][]string{"pipes": nil, "log": {"--log", "log"}, "terminal": {"--pty"}} {
		t.Run(name, func(t *testing.T) {
			s := parallel(t)
			s.Do("postmortem").Want(0, "Nothing has failed")
			s.Write(".openclaw/key", "in-the-config")
			s.Write(".openclaw/openclaw.json", `{gateway: {auth: {password: "in-the-config"}}}`)
			bare := slices.Clone(s.Env)
			s.Setenv("MY_API_KEY=in-the-environment")
			s.Do(slices.Concat([]string{"run"}, flags, []string{"--", "sh", "-c", lastWords + "exit 3"})...).Want(3)

			s.Env = bare
			s.Do("postmortem").Want(0, "exited with code 3", "missing_module: ", "my key is [masked], and [masked]", "left-pad", "run_started")
			p := postMortemOf(s)
			if p.Failure.Class != report.Exited || !slices.Equal(p.Signatures, []string{"missing_module"}) || strings.Contains(s.Read(".clawguest/postmortem.json"), "in-the-") {
				t.Errorf("the post-mortem is %+v", p)
			}
			if s.Status().Failure.Evidence.PostMortem == nil {
				t.Error("the failure has no evidence")
			}
		})
	}
}

func TestAPostMortemOfALivingAgentAndOfTheOneBefore(t *testing.T) {
	s := parallel(t)
	s.Start("run", "--restart", "on-failure", "--restart-delay", "1ms", "--", "sh", "-c", `echo "agent $$ speaks"; exec sleep 1000`)
	first := sandbox.AgentPID(s.Await(sandbox.Running))
	words := fmt.Sprintf("agent %d speaks", first)
	testenv.Eventually(t, func() error {
		if p := postMortemOf(s); p.Failure != nil || p.Output != words || !strings.Contains(fmt.Sprint(p.Largest), "clawguest") && len(p.Largest) < 8 {
			return fmt.Errorf("the post-mortem is %+v", p)
		}
		return nil
	})
	s.Kill(first, syscall.SIGSEGV)
	s.Await(sandbox.Runs(report.Agent, 1))
	if p := postMortemOf(s); p.Failure.Class != report.Crashed || p.Output != words || len(p.Failure.Evidence.PostMortem.Largest) == 0 {
		t.Errorf("the post-mortem is %+v", p)
	}
}

func TestADeathThatOnlyTheNextRunNotices(t *testing.T) {
	s := parallel(t)
	s.Write("log", "an earlier run met EADDRINUSE\n")
	testenv.Must(t, os.Chmod(s.Path("log"), 0o666))
	guest := s.Start("run", "--log", "log", "--", "sh", "-c", "echo 'write: No space left on device'; exec sleep 1000")
	agent := sandbox.AgentPID(s.Await(sandbox.Running))
	s.AwaitFile("log", "No space")
	s.AwaitFile(".clawguest/history.json", `"bytes"`)
	guest.Signal(syscall.SIGKILL).Wait()
	s.Kill(agent, syscall.SIGKILL)
	awaitGone(t, agent)
	s.Do("postmortem").Want(0, "guest_lost", "disk_full: ", "No space left", "Largest processes")

	s.Do("run", "--", "true").Want(0)
	p := postMortemOf(s)
	if evidence := p.Failure.Evidence.PostMortem; p.Failure.Class != report.Vanished || !slices.Equal(evidence.Signatures, []string{"disk_full"}) || len(evidence.Largest) == 0 {
		t.Errorf("the post-mortem is %+v", p)
	}
}

func TestASealedPostMortemOutlastsAnOutage(t *testing.T) {
	for _, scheme := range []string{"grpc", "http"} {
		t.Run(scheme, func(t *testing.T) {
			s, hub, key, other := parallel(t), sandbox.StartHub(t), newAgeKey(t), newAgeKey(t)
			hub.Enrol(s, scheme, "c1")
			s.Do("run", "--deliver-timeout", "1m", "--", "false").Want(1)
			if status, _ := hub.Call(t, http.MethodGet, "/v1/guests/c1/postmortem", ""); status != http.StatusNotFound {
				t.Errorf("without --seal-to the hub answers %d", status)
			}
			s.Setenv("CLAWGUEST_SEAL_TO=" + key.public + "," + other.public)
			s.Do("run", "--deliver-timeout", "1m", "--", "sh", "-c", "echo the first; exit 1").Want(1)
			equal(t, "the sealed text", key.open(hub, "the first"), s.Do("postmortem").Want(0).Stdout)

			hub.Kill()
			s.Do("run", "--deliver-timeout", "1s", "--", "sh", "-c", "echo the second; exit 1").Want(1)
			hub.Start()
			testenv.Eventually(t, func() error {
				if result := s.Do("gate"); strings.Contains(result.Stderr, "cannot deliver") {
					return errors.New(result.Stderr)
				}
				return nil
			})
			other.open(hub, "the second")
		})
	}
}

func TestCommonSecretsAreMaskedOnDiskAndWhenSealed(t *testing.T) {
	s, hub, key := parallel(t), sandbox.StartHub(t), newAgeKey(t)
	hub.Enrol(s, "grpc", "c1")
	s.Setenv("MYSQL_PWD=hidden-mysql", "GH_PAT=hidden-github", "OPENAI_API_KEY_2=hidden-openai")
	agent := s.Write("agent.sh", `echo "refused $MYSQL_PWD, $GH_PAT, $OPENAI_API_KEY_2 and $2 for $4"
echo "secret_key: hidden"; echo "'password' => 'hidden'"; echo "Cookie: a=hidden; b=hidden"
for prefix in glpat- AIza hf_ npm_ sk_live_; do echo "got ${prefix}hiddenhiddenhiddenhidden"; done
exit 1`)
	s.Do("run", "--seal-to", key.public, "--deliver-timeout", "1m", "--", "sh", agent, "--api-key", "hidden-argument", "--model", "ordinary-model").Want(1)
	if text := key.open(hub, "refused [masked], [masked], [masked] and [masked] for ordinary-model"); strings.Contains(text, "hidden") {
		t.Errorf("the sealed post-mortem holds a secret:\n%s", text)
	}
	if lines, _ := exec.Command("grep", "-r", "hidden", s.Path(".clawguest")).Output(); len(lines) > 0 || !strings.Contains(s.Read(".clawguest/postmortem.json"), "refused") {
		t.Errorf("the state folder holds a secret, or no post-mortem:\n%s", lines)
	}
}

func TestABadKeyIsAnErrorAtTheStart(t *testing.T) {
	s, key := parallel(t), newAgeKey(t)
	file, err := os.ReadFile(key.file)
	testenv.Must(t, err)
	secret := regexp.MustCompile(`AGE-SECRET\S+`).FindString(string(file))
	for value, complaint := range map[string]string{
		secret: "secret key", strings.ToLower(secret): "secret key", string(file): "secret key", secret[16:]: "not an age public key",
		key.public[:40]: "cut short", key.public + "\n" + key.public: "mistyped", "ssh-ed25519 AAAA": "SSH", "": "not an age public key",
	} {
		result := s.Do("run", "--detach", "--seal-to", value, "--", "touch", "started").Want(125, "--seal-to", complaint)
		if strings.Contains(strings.ToUpper(result.Stderr), secret[20:40]) {
			t.Errorf("the error repeats the key: %s", result.Stderr)
		}
	}
	if _, err := os.Stat(s.Path("started")); err == nil {
		t.Error("the agent was started")
	}
}

func TestATurnThatFailedForAnUnknownReasonIsSealed(t *testing.T) {
	s, hub, key := parallel(t), sandbox.StartHub(t), newAgeKey(t)
	hub.Enrol(s, "grpc", "c1")
	events := s.Write("events", `{"type":"thread.started","thread_id":"t"}
{"type":"turn.started"}
{"type":"turn.failed","error":{"message":"the flux is misaligned"}}
`)
	s.Start("run", "--kind", "stream", "--seal-to", key.public, "--", "sh", "-c", "cat "+events+"; exec sleep 1000")
	equal(t, "the reason", hub.Await(t, "c1", sandbox.Has(report.ModelError)).Failure.Reason, "unclassified")
	key.open(hub, "the flux is misaligned")
}
