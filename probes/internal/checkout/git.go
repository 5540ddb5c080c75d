package checkout

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/clawguest/clawguest/probes/internal/capture"
)

// Git reads checkouts through the git that the agent will use.
type Git struct {
	Path    string
	Environ Environ
	// Run runs a command to its end, and kills it when ctx ends.
	Run func(context.Context, *exec.Cmd) error
}

// Read gathers the facts about the checkout in dir. An error means that git could
// not run or was killed, and says nothing about the checkout.
func (g Git) Read(ctx context.Context, dir string) (Facts, error) {
	l, refusal := locate(dir)
	if refusal != Healthy {
		return Facts{refusal: refusal}, nil
	}
	r := &gitReader{Git: g, layout: l, env: g.Environ.ForGit(
		"GIT_CEILING_DIRECTORIES="+filepath.Dir(l.dir), "GIT_OPTIONAL_LOCKS=0", "GIT_FLUSH=0",
		// A partial clone would fetch what it lacks. Older gits know only the second guard.
		"GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=",
	)}
	if facts := r.read(ctx); r.err == nil {
		return facts, nil
	}
	return Facts{}, r.err
}

type gitReader struct {
	Git
	layout
	env []string

	once sync.Once
	err  error // from the first command that gave no answer
}

func (r *gitReader) read(ctx context.Context) (facts Facts) {
	facts.head, facts.refusal = r.open(ctx)
	if facts.refusal != Healthy {
		return facts
	}
	settings := r.readConfig(ctx)
	// Reading the index and walking the objects are the two steps that grow with the repository.
	var indexing sync.WaitGroup
	sha1 := facts.head.sha1
	indexing.Go(func() { facts.index, facts.AbsentSubmodules = r.readIndex(ctx, sha1) })
	facts.origins = settings.origins()
	if !facts.head.resolved {
		facts.head, facts.hasPacks = r.readUnborn(ctx, settings), r.hasPacks()
	} else if !settings.partial() {
		facts.objectsMissing = r.lacksObjects(ctx)
	}
	indexing.Wait()
	facts.Lock = r.lock()
	return facts
}

// The ids of the tree with no entries.
const (
	emptyTreeSHA1   = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
	emptyTreeSHA256 = "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321"
)

// open resolves HEAD, or returns why git does not accept the folder as a checkout.
func (r *gitReader) open(ctx context.Context) (head, Verdict) {
	var out capture.Head
	code, stderr := r.git(ctx, &out, "rev-parse", "--is-inside-work-tree", "--show-cdup", "-q", "--verify", "HEAD^{tree}")
	mentions := func(words string) bool { return strings.Contains(stderr, words) }
	// --show-cdup prints an empty line at the top of the work tree.
	tree, atTop := strings.CutPrefix(out.String(), "true\n\n")
	tree = strings.TrimSpace(tree)
	switch {
	case atTop:
		empty := tree == emptyTreeSHA1 || tree == emptyTreeSHA256
		return head{resolved: code == 0, emptyTree: empty, sha1: len(tree) == len(emptyTreeSHA1)}, Healthy
	case mentions("safe.directory"):
		return head{}, WrongOwner
	case mentions("unknown repository extension"), mentions("Expected git repo version"):
		return head{}, GitTooOld
	case mentions("Permission denied"):
		return head{}, Unreadable
	case out.String() != "", mentions("not a git repository"):
		return head{}, NotACheckout
	case code != exitFatal:
		// This is not git's answer, but that of a stub or a version manager's shim.
		r.failOnCode("rev-parse", code)
		fallthrough
	default:
		return head{}, Damaged
	}
}

func (r *gitReader) readConfig(ctx context.Context) (settings config) {
	code, _ := r.git(ctx, &capture.Records{Ends: "\x00", Each: func(record []byte) {
		key, value, _ := strings.Cut(string(record), "\n")
		settings = append(settings, newSetting(key, value))
	}}, "config", "-z", "--get-regexp", `^(remote\..*\.(url|promisor)|url\..*\.insteadof|branch\..*\.merge|extensions\.partialclone)$`)
	if code == exitFatal {
		r.failOnCode("config", code)
	}
	return settings
}

// readUnborn describes a HEAD that did not resolve to a tree.
func (r *gitReader) readUnborn(ctx context.Context, settings config) head {
	var branch, anyRef capture.Head
	if code, _ := r.git(ctx, &branch, "symbolic-ref", "-q", "HEAD"); code != 0 {
		return head{}
	}
	if code, _ := r.git(ctx, nil, "rev-parse", "-q", "--verify", "HEAD"); code == 0 {
		return head{} // The branch exists, and its commit does not.
	}
	if code, stderr := r.git(ctx, &anyRef, "for-each-ref", "--count=1", "--format=x"); code != 0 || strings.Contains(stderr, "broken ref") {
		return head{}
	}
	return settings.unbornHead(strings.TrimSpace(branch.String()), anyRef.String() != "")
}

// lacksObjects reports whether an object of the current commit is missing. Opening every
// blob is slow, so it does that only if some loose object is empty.
func (r *gitReader) lacksObjects(ctx context.Context) bool {
	how := "--objects"
	if r.hasEmptyObject() {
		how = "--verify-objects"
	}
	code, _ := r.git(ctx, nil, "rev-list", how, "--no-walk", "--quiet", "HEAD", "--")
	return code != 0
}

// Git's exit codes.
const (
	exitNotFound = 1
	exitFatal    = 128
	exitUsage    = 129
)

// readIndex has git read the index. Printing the entries is most of git's work, so those of an ordinary index are counted here.
func (r *gitReader) readIndex(ctx context.Context, sha1 bool) (index, int) {
	t, paths := newTally(r.layout), []string{"--"}
	if sha1 {
		if shared, err := readIndexFile(r.own("index"), t.add); err == nil && shared == "" {
			paths = append(paths, ".git") // No entry has that name.
		} else {
			t = newTally(r.layout)
			// Git reads on into the zeros past the end of a truncated index, and may notice nothing.
			t.index.corrupt = errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		}
	}
	// A record is "TAG MODE ID STAGE\tNAME".
	entries := &capture.Records{Ends: "\x00", Each: func(record []byte) {
		_, name, _ := bytes.Cut(record, []byte("\t"))
		// Git takes zeros for an entry with no name, which it prints as "./".
		t.index.corrupt = t.index.corrupt || len(name) == 0 || string(name) == "./"
		t.add(name, bytes.HasPrefix(record, []byte("S")), len(name) > 0 && bytes.HasPrefix(record[1:], []byte(" 160000")))
	}}
	list := []string{"ls-files", "-z", "-t", "-s"}
	code, _ := r.git(ctx, entries, slices.Concat(list, []string{"--sparse"}, paths)...)
	if code == exitUsage { // --sparse came with git 2.35.
		code, _ = r.git(ctx, entries, slices.Concat(list, paths)...)
	}
	t.index.corrupt = t.index.corrupt || code != 0
	return t.index, t.absentSubmodules()
}

// git runs one command and returns its exit code. If git gives no answer, the whole read
// fails. stderr may quote credentials, so it is searched and never shown or logged.
func (r *gitReader) git(ctx context.Context, stdout io.Writer, args ...string) (code int, stderr string) {
	// An empty core.fsmonitor is off in every git; before 2.35.1, "false" names a program.
	cmd := exec.Command(r.Path, append([]string{"-C", r.dir, "-c", "core.fsmonitor="}, args...)...)
	var captured capture.Head
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = r.env, "/", stdout, &captured
	err := r.Run(ctx, cmd)
	code, answered := capture.ExitCode(err)
	switch {
	case ctx.Err() != nil:
		r.fail(args[0], ctx.Err())
	case !answered:
		r.fail(args[0], err)
	case code == exitUsage && slices.Contains(args, "--sparse"):
		return code, ""
	case code != 0 && code != exitNotFound && code != exitFatal:
		r.failOnCode(args[0], code)
	case code != 0 && Interrupted(captured.String()):
		r.fail(args[0], errors.New("it ran out of memory, processes or descriptors"))
	default:
		return code, captured.String()
	}
	return -1, ""
}

// fail records that a git command gave no answer, so that Read discards the facts.
func (r *gitReader) fail(command string, err error) {
	r.once.Do(func() { r.err = fmt.Errorf("git %s: %w", command, err) })
}

// failOnCode is fail for an exit code that the command does not use to describe a checkout.
func (r *gitReader) failOnCode(command string, code int) {
	r.fail(command, fmt.Errorf("unexpected exit status %d", code))
}

// Interrupted reports whether git's stderr says that it lost a child to a signal, or ran out
// of memory, processes or descriptors. Neither says anything about a repository.
func Interrupted(stderr string) bool {
	stderr = strings.ToLower(stderr)
	return slices.ContainsFunc([]string{
		"died of signal", "out of memory", "cannot allocate memory", "too many open files", "cannot fork", "unable to fork",
		"unable to create thread", "resource temporarily unavailable", "thread failed to start",
	}, func(phrase string) bool { return strings.Contains(stderr, phrase) })
}
