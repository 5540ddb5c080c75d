package probes

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/checkouts"
)

// cloning is a gate whose git has a credential helper that answers with token, if that is not empty.
func cloning(t *testing.T, base, token string, specs ...string) Gate {
	g, home := newGate(t, specs...), t.TempDir()
	if token != "" {
		checkouts.CredentialHelper(t, home, token)
	}
	g.Clone, g.CloneBase, g.Environ = true, base, checkouts.Environ(home)
	return g
}

func TestCloneFetchesWhatIsMissing(t *testing.T) {
	t.Parallel()
	server := checkouts.Serve(t, "acme/api", "acme/web", "acme/lib", "acme/docs")
	g := cloning(t, server.URL, checkouts.Token, "acme/api", "acme/web", "acme/lib=api/vendor/lib", "acme/docs")
	testenv.Must(t, os.Mkdir(filepath.Join(g.Workspace, "web"), 0o755))
	precious := script(t, filepath.Join(g.Workspace, "docs", "notes"), "")

	result := checkRepos(t, g)
	for _, name := range []string{"acme/api", "acme/web", "acme/lib"} {
		expect(t, result, "repo "+name, report.Pass, "")
	}
	expect(t, result, "repo acme/docs", report.Fail, "not_a_checkout")
	expectEntries(t, filepath.Dir(precious), 1)
	expectEntries(t, g.Workspace, 3)
}

func TestCloneFailuresAreClassified(t *testing.T) {
	t.Parallel()
	server := checkouts.Serve(t, "acme/api", "acme/cut", "acme/slow")
	server.Intercept(func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		switch {
		case strings.Contains(r.URL.Path, "/cut") && r.Method == http.MethodPost:
			panic(http.ErrAbortHandler)
		case strings.Contains(r.URL.Path, "/slow"):
			<-r.Context().Done()
		default:
			backend.ServeHTTP(w, r)
		}
	})
	closed := fmt.Sprint("http://127.0.0.1:", testenv.FreePort(t))
	for _, c := range []struct{ reason, base, token, spec string }{
		{"credentials_missing", server.URL, "", "acme/api"},
		{"credentials_rejected", server.URL, "hunter2-hunter2", "acme/api"},
		{"credentials_rejected", "", "", strings.Replace(server.URL, "://", "://user:hunter2@", 1) + "/acme/api.git"},
		{"repository_not_found", server.URL, checkouts.Token, "acme/absent"},
		{"network", closed, checkouts.Token, "acme/api"},
		{"network", server.URL, checkouts.Token, "acme/cut"},
		{"clone_timed_out", server.URL, checkouts.Token, "acme/slow"},
	} {
		g := cloning(t, c.base, c.token, c.spec)
		if c.spec == "acme/slow" {
			g.CloneTimeout = 300 * time.Millisecond
		}
		result := checkRepos(t, g)
		expect(t, result, "repo "+g.Repos[0].Name(), report.Fail, c.reason)
		expectEntries(t, g.Workspace, 0)
		if text, _ := json.Marshal(result); strings.Contains(string(text), "hunter2") {
			t.Errorf("a credential is in %s", text)
		}
	}
}

// A clone that hung on a dead mount goes on when the mount lets go, long after the gate has answered.
func TestAbandonedCloneWritesNothing(t *testing.T) {
	t.Parallel()
	g := cloning(t, t.TempDir(), "", "acme/api=services/api")
	g.fillDefaults()
	g.Run = func(ctx context.Context, cmd *exec.Cmd) error {
		t.Errorf("it runs %v", cmd.Args)
		return ctx.Err()
	}
	abandoned, cancel := context.WithCancel(t.Context())
	cancel()

	cause := newRepoChecker(&g, "git").cloneAndRename(abandoned, g.resolveTargets(t.Context())[0])
	if cause != &catalog.CloneTimedOut {
		t.Errorf("the cause is %+v, want a timeout", cause)
	}
	expectEntries(t, g.Workspace, 0)
}
