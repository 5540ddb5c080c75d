package codex

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/agent/turns"
)

// sessionFile reads the record that Codex keeps of a thread, for two things that it may not print:
// exec's compactions, and commands that the sandbox could not start.
type sessionFile struct {
	thread string
	// path is empty until the file is found, and searches counts the tries.
	path     string
	searches int
	// offset is the start of the first line that has not been read.
	offset int64
	// These count what has been read and not passed on.
	compactions, sandboxFailures int
}

// maxSearches limits the search for a file that may not exist, as with --ephemeral or another user's home.
const maxSearches = 5

var (
	threadID = regexp.MustCompile(`^[0-9a-f-]{36}$`)
	// These match the start of a line. Its time is the first group.
	compactionLine     = regexp.MustCompile(`^\{"timestamp":"([^"]+)",[^{]*"type":"compacted"`)
	sandboxFailureLine = regexp.MustCompile(`^\{"timestamp":"([^"]+)",[^{]*\{"type":"function_call_output",[^{]*?"output":"[^"]*?exited with code 1\\n[^"]{0,80}Output:\\nbwrap: `)
)

func (f *sessionFile) find() {
	if f.path != "" || f.searches == maxSearches || !threadID.MatchString(f.thread) {
		return
	}
	f.searches++
	home := cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(os.Getenv("HOME"), ".codex"))
	if found, _ := fs.Glob(os.DirFS(home), "sessions/*/*/*/rollout-*-"+f.thread+".jsonl"); len(found) > 0 {
		f.path = filepath.Join(home, found[0])
	}
}

// readCompactions returns a fact for each compaction that is new in the file, and not older than since.
func (f *sessionFile) readCompactions(since time.Time) []turns.Fact {
	f.read(since)
	facts := slices.Repeat([]turns.Fact{turns.Compacted{}}, f.compactions)
	f.compactions = 0
	return facts
}

// readSandboxFailures is like readCompactions, for the commands that the sandbox could not start.
func (f *sessionFile) readSandboxFailures(since time.Time) []turns.Fact {
	f.read(since)
	facts := slices.Repeat([]turns.Fact{turns.ToolFinished{Name: "shell", Result: turns.ToolSandboxFailed}}, f.sandboxFailures)
	f.sandboxFailures = 0
	return facts
}

// read counts what the file's new lines show, unless they are older than since. A line may be of any length.
func (f *sessionFile) read(since time.Time) {
	f.find()
	// A named pipe in the file's place must not block the guest.
	file, err := os.OpenFile(f.path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return
	}
	defer file.Close()
	lines := bufio.NewReader(io.NewSectionReader(file, f.offset, math.MaxInt64))
	for {
		piece, err := lines.ReadSlice('\n')
		length, compacted, sandboxFailed := len(piece), matchesSince(compactionLine, piece, since), matchesSince(sandboxFailureLine, piece, since)
		for errors.Is(err, bufio.ErrBufferFull) {
			piece, err = lines.ReadSlice('\n')
			length += len(piece)
		}
		if err != nil {
			return
		}
		f.offset += int64(length)
		if compacted {
			f.compactions++
		}
		if sandboxFailed {
			f.sandboxFailures++
		}
	}
}

// matchesSince reports whether the start of a line matches, and has a time after since.
func matchesSince(pattern *regexp.Regexp, start []byte, since time.Time) bool {
	match := pattern.FindSubmatch(start)
	if match == nil {
		return false
	}
	at, err := time.Parse(time.RFC3339, string(match[1]))
	return err == nil && at.After(since)
}
