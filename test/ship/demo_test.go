package ship_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/creack/pty"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestDemo(t *testing.T) {
	t.Parallel()
	s := sandbox.New(t)
	testenv.Binary(t, "cmd/clawguest-hub")
	script, err := os.ReadFile(filepath.Join(testenv.Root(t), "scripts", "demo.sh"))
	testenv.Must(t, err)
	s.DropRoot()
	s.Setenv("CLAWGUEST_REPOS=users/own", "CLAWGUEST_STATE_DIR="+s.Path("users-state"))
	keyboard, terminal, err := pty.Open()
	testenv.Must(t, err)
	defer keyboard.Close()
	defer terminal.Close()
	cmd := s.Exec(s.Write("demo.sh", string(script)), filepath.Dir(s.Program))
	cmd.Stdin = terminal
	demo := s.Launch(cmd)

	var link []string
	testenv.Eventually(t, func() error {
		if !demo.Alive() {
			t.Fatalf("the demo has ended:\n%s", demo.Output())
		}
		if link = regexp.MustCompile(`(http://\S+)/#token=(\S+)\n`).FindStringSubmatch(demo.Output()); link == nil {
			return fmt.Errorf("the demo has printed:\n%s", demo.Output())
		}
		return nil
	})
	for id, want := range map[string]sandbox.Condition{
		"broken-checkout": sandbox.Has(report.WorkspaceIncomplete),
		"killed":          sandbox.Is(report.StatusStopped, report.Killed),
		"healthy":         sandbox.Running,
		"stuck":           sandbox.Is(report.StatusDegraded, report.TurnStalled),
		"recovered": func(doc report.Document) bool {
			return doc.Terminal && doc.Failure == nil && doc.LastFailure != nil && doc.LastFailure.Class == report.TurnStalled
		},
	} {
		testenv.Eventually(t, func() error {
			doc, err := statusAt(link[1], link[2], id)
			if err == nil && !want(doc) {
				err = fmt.Errorf("the hub has %s as %s, with %+v", id, doc.Status, doc.Failure)
			}
			return err
		})
	}

	_, err = keyboard.WriteString("\n")
	testenv.Must(t, err)
	demo.Wait().Want(0, "workspace incomplete: ", "a command (git) has been waiting for input", "This command was ended", "agent: done", "stopped: agent was killed by SIGKILL")
	for _, name := range []string{".clawguest", ".clawguest-hub", "users-state"} {
		if _, err := os.Stat(s.Path(name)); err == nil {
			t.Errorf("the demo made %s in the user's home", name)
		}
	}
	testenv.Eventually(t, func() error {
		if left := testenv.Tagged(s.Dir); len(left) > 0 {
			return fmt.Errorf("the demo left the processes %v", left)
		}
		return nil
	})
}

// statusAt asks a hub for a guest's status.
func statusAt(hub, token, id string) (doc report.Document, err error) {
	request, err := http.NewRequest(http.MethodGet, hub+"/v1/guests/"+id, nil)
	if err != nil {
		return doc, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return doc, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&doc)
	return doc, err
}
