package probes

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/probes/internal/capture"
)

// clone fetches t into a scratch folder beside its own and renames it, so that
// nobody sees half a checkout. It returns why it could not, or nil.
func (c *repoChecker) clone(ctx context.Context, t *target) *catalog.Cause {
	if c.git == "" {
		return &catalog.CloneNeedsGit
	}
	c.Progress(catalog.Subject(t.check), "cloning")
	defer c.cloners.take(ctx)()
	dir := realPath(t.dir)
	if err := os.MkdirAll(filepath.Dir(dir), 0o777); err != nil {
		return writeFailure(err)
	}
	scratch, err := os.MkdirTemp(filepath.Dir(dir), ".clawguest-clone-")
	if err != nil {
		return writeFailure(err)
	}
	defer os.RemoveAll(scratch)
	// The scratch folder is private. One level down, git's has the usual mode.
	fresh := filepath.Join(scratch, "checkout")
	if cause := c.runClone(ctx, t, fresh); cause != nil {
		return cause
	}
	// rename(2) replaces nothing but an empty folder. Whatever got there first stays, and is judged.
	err = syscall.Rename(fresh, dir)
	if err == nil || errors.Is(err, os.ErrExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	return writeFailure(err)
}

func writeFailure(err error) *catalog.Cause {
	if noRoom(err) {
		return &catalog.CloneDisk
	}
	return &catalog.CloneCannotWrite
}

// maxComplaints is how many of git's last lines are searched for the cause.
const maxComplaints = 40

func (c *repoChecker) runClone(ctx context.Context, t *target, into string) *catalog.Cause {
	ctx, cancel := context.WithTimeout(ctx, c.CloneTimeout)
	defer cancel()
	args := []string{"clone", "--progress", "--origin", "origin"}
	if c.RequireSubmodules {
		args = append(args, "--recurse-submodules")
	}
	cmd := exec.Command(c.git, append(args, "--", t.cloneURL(c.CloneBase), into)...)
	cmd.Env = c.environ().ForGit("GCM_INTERACTIVE=never", "SSH_ASKPASS=", "SSH_ASKPASS_REQUIRE=never")
	// With no controlling terminal, neither ssh nor a helper can prompt.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	var complaints []string
	cmd.Stderr = &capture.Records{Ends: "\r\n", Each: func(record []byte) {
		if doing := cloneProgress(string(record)); doing != "" {
			c.Progress(catalog.Subject(t.check), doing)
			return
		}
		complaints = append(complaints[max(len(complaints)-maxComplaints, 0):], string(record))
	}}
	switch err := c.Run(ctx, cmd); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return &catalog.CloneTimedOut
	default:
		return classifyClone(strings.Join(complaints, "\n"))
	}
}

// cloneProgress puts a line of git's progress meter in our own words, or gives "".
func cloneProgress(line string) string {
	step, rest, _ := strings.Cut(line, ":")
	percent, _, found := strings.Cut(strings.TrimSpace(rest), "%")
	doing := map[string]string{"Receiving objects": "receiving", "Resolving deltas": "resolving", "Updating files": "checking out"}[step]
	if doing == "" || !found || len(percent) > len("100") || strings.Trim(percent, "0123456789") != "" {
		return ""
	}
	return doing + " " + percent + "%"
}

// classifyClone goes from the most telling words to the least: a full disk also
// breaks the connection, and every HTTP failure is "unable to access".
func classifyClone(stderr string) *catalog.Cause {
	stderr = strings.ToLower(stderr)
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(stderr, phrase) })
	}
	switch {
	case says("no space left on device", "disk quota exceeded", "out of diskspace", "file too large"):
		return &catalog.CloneDisk
	case says("could not read username", "could not read password", "terminal prompts disabled", "unable to get password"):
		return &catalog.CloneCredentialsMissing
	case says("authentication failed", "returned error: 401", "returned error: 403", "permission denied (", "access denied"):
		return &catalog.CloneCredentialsRejected
	case says("repository not found", "' not found", "returned error: 404", "' does not exist", "does not appear to be a git repository",
		"could not be found", "repository not exported"):
		return &catalog.CloneNotFound
	case says("unable to access 'http", "could not resolve", "unable to look up", "unable to connect", "ssh: connect to host",
		"connection reset", "connection closed", "connection timed out", "host key verification failed",
		"rpc failed", "early eof", "unexpected disconnect", "hung up unexpectedly"):
		return &catalog.CloneNetwork
	case says("read-only file system"):
		return &catalog.CloneCannotWrite
	default:
		return &catalog.CloneFailed
	}
}
