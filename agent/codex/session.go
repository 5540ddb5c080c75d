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
	"syscall"
	"time"

	"github.com/clawguest/clawguest/agent/turns"
)

// sessionFile reads the record that Codex keeps of a thread, since exec prints nothing of a compaction.
type sessionFile struct {
	thread string
	// path is empty until the file is found, and searches counts the tries.
	path     string
	searches int
	// offset is the start of the first line that has not been read.
	offset int64
}

// maxSearches limits the search for a file that may not exist, as with --ephemeral or another user's home.
const maxSearches = 5

var (
	threadID = regexp.MustCompile(`^[0-9a-f-]{36}$`)
	// compaction matches the start of a compaction's line.
	compaction = regexp.MustCompile(`^\{"timestamp":"([^"]+)",[^{]*"type":"compacted"`)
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
func (f *sessionFile) readCompactions(since time.Time) (facts []turns.Fact) {
	f.find()
	file, err := os.OpenFile(f.path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	lines := bufio.NewReader(io.NewSectionReader(file, f.offset, math.MaxInt64))
	for {
		piece, err := lines.ReadSlice('\n')
		length, compactedAt := len(piece), compactionTime(piece)
		for errors.Is(err, bufio.ErrBufferFull) {
			piece, err = lines.ReadSlice('\n')
			length += len(piece)
		}
		if err != nil {
			return facts
		}
		f.offset += int64(length)
		if compactedAt.After(since) {
			facts = append(facts, turns.Compacted{})
		}
	}
}

// compactionTime returns the time of the compaction that a line begins with, or zero if it is about something else.
func compactionTime(start []byte) (at time.Time) {
	if match := compaction.FindSubmatch(start); match != nil {
		at, _ = time.Parse(time.RFC3339, string(match[1])) // It is zero on an error.
	}
	return at
}
