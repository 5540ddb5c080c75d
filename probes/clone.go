package probes

import (
	"context"
	"errors"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/clawguest/clawguest/internal/ancestor"
	"github.com/clawguest/clawguest/internal/bounded"
	"github.com/clawguest/clawguest/probes/internal/capture"
	"github.com/clawguest/clawguest/probes/internal/checkout"
	"github.com/clawguest/clawguest/report/catalog"
)

// clone clones t, and returns the cause of a failure, or nil.
func (c *repoChecker) clone(ctx context.Context, t *target) *catalog.Cause {
	if c.git == "" {
		return &catalog.CloneNeedsGit
	}
	c.Progress(catalog.Subject(t.check), "cloning")
	defer c.cloners.acquire(ctx)()
	// Git itself gets CloneTimeout. The rest is for the file operations around it.
	return bounded.Call(ctx, c.CloneTimeout+c.Timeout, &catalog.CloneTimedOut, func(ctx context.Context) *catalog.Cause { return c.cloneAndRename(ctx, t) })
}

// cloneAndRename clones into a temporary folder beside the target and renames it, so
// that nobody sees a partial checkout.
func (c *repoChecker) cloneAndRename(ctx context.Context, t *target) *catalog.Cause {
	dir := ancestor.RealPath(t.dir)
	// A dead mount holds the lookup above. If the gate gave up meanwhile, the workspace is no longer ours to change.
	if ctx.Err() != nil {
		return &catalog.CloneTimedOut
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o777); err != nil {
		return writeFailure(err)
	}
	temporary, err := os.MkdirTemp(filepath.Dir(dir), ".clawguest-clone-")
	if err != nil {
		return writeFailure(err)
	}
	defer os.RemoveAll(temporary)
	// The temporary folder has mode 0700, so git makes its own inside it, with the usual mode.
	fresh := filepath.Join(temporary, "checkout")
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
	log.Printf("cannot put a clone in place: %v", err)
	if noRoom(err) {
		return &catalog.CloneDisk
	}
	return &catalog.CloneCannotWrite
}

// maxStderrLines is how many of git's last lines are searched for the cause.
const maxStderrLines = 40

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
	var lines []string
	cmd.Stderr = &capture.Records{Ends: "\r\n", Each: func(record []byte) {
		if doing := cloneProgress(string(record)); doing != "" {
			c.Progress(catalog.Subject(t.check), doing)
			return
		}
		lines = append(lines[max(len(lines)-maxStderrLines, 0):], string(record))
	}}
	err := c.Run(ctx, cmd)
	switch _, answered := capture.ExitCode(err); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return &catalog.CloneTimedOut
	case !answered:
		log.Printf("cannot run git clone: %v", err)
		return &catalog.CloneInterrupted
	default:
		return classifyClone(strings.Join(lines, "\n"))
	}
}

// cloneProgress rewords a line of git's progress meter. It returns "" for any other line.
func cloneProgress(line string) string {
	step, rest, _ := strings.Cut(line, ":")
	percent, _, found := strings.Cut(strings.TrimSpace(rest), "%")
	doing := map[string]string{"Receiving objects": "receiving", "Resolving deltas": "resolving", "Updating files": "checking out"}[step]
	if doing == "" || !found || len(percent) > len("100") || strings.Trim(percent, "0123456789") != "" {
		return ""
	}
	return doing + " " + percent + "%"
}

// classifyClone finds the cause of a failed clone in git's stderr. The most specific phrases
// come first: a full disk or a killed helper also breaks the connection, and every HTTP
// failure is "unable to access".
func classifyClone(stderr string) *catalog.Cause {
	stderr = strings.ToLower(stderr)
	mentions := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(stderr, phrase) })
	}
	switch {
	case mentions("no space left on device", "disk quota exceeded", "out of diskspace", "file too large"):
		return &catalog.CloneDisk
	case checkout.Interrupted(stderr):
		return &catalog.CloneInterrupted
	case mentions("could not read username", "could not read password", "terminal prompts disabled", "unable to get password"):
		return &catalog.CloneCredentialsMissing
	case mentions("authentication failed", "returned error: 401", "returned error: 403", "permission denied (", "access denied"):
		return &catalog.CloneCredentialsRejected
	case mentions("repository not found", "' not found", "returned error: 404", "' does not exist", "does not appear to be a git repository",
		"could not be found", "repository not exported"):
		return &catalog.CloneNotFound
	case mentions("unable to access 'http", "could not resolve", "unable to look up", "unable to connect", "ssh: connect to host",
		"connection reset", "connection closed", "connection timed out", "host key verification failed",
		"rpc failed", "early eof", "unexpected disconnect", "hung up unexpectedly"):
		return &catalog.CloneNetwork
	case mentions("read-only file system"):
		return &catalog.CloneCannotWrite
	default:
		return &catalog.CloneFailed
	}
}
