package stdio

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/clawguest/clawguest/internal/bounded"
)

// diskTimeout limits each wait for the log's file system, since the log may be on a dead mount.
const diskTimeout = 2 * time.Second

// sidecarLogSuffix is added to the log's path for the sidecars' own log.
const sidecarLogSuffix = ".sidecars"

// logStreams has the processes append to a file themselves. With no pipe through the
// guest, they go on logging after it has died, and at the speed of a plain file.
type logStreams struct {
	input    input
	path     string
	limit    int64
	uncapped func()

	follower *follower
	// readBack reads the log for the tap. It is nil without one.
	readBack atomic.Pointer[readBack]

	// mu guards the rest, and each file's inUse.
	mu      sync.Mutex
	current *logFile
	// sidecars is their own log, if they have one.
	sidecars *logFile
	// others holds the sidecars' log and any logs that were deleted or renamed. They are trimmed too, since they may still grow.
	others []*logFile
	// tailFrom is the size of current when the agent started.
	tailFrom int64
}

// OpenLog opens a log for appending. It holds task content, so a new one is private.
func OpenLog(path string) (*os.File, error) {
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	var file *os.File
	if err == nil {
		file, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the log: %w; give --log a file that this user can write", err)
	}
	return file, nil
}

// Log sends output to file, which comes from [OpenLog], and keeps the last limit bytes
// of it on disk, or fewer if the disk is short of space. It calls uncapped once if the
// file system cannot drop the rest. The agent reads stdin, or /dev/null if that is nil.
func Log(stdin, file *os.File, limit int64, uncapped func()) Tappable {
	l := &logStreams{
		input: input{file: stdin}, path: file.Name(), limit: limit, uncapped: sync.OnceFunc(uncapped),
		// A detached guest prints to this file too, and so may an adopted process.
		current: &logFile{File: file, inUse: true},
	}
	l.follower = newFollower(l.files, l.trim)
	// A device or a pipe takes no disk space.
	if fileType(file).IsRegular() {
		l.follower.start()
	}
	return l
}

// trim trims every file, once a tap has read what is new. It reports whether any has changed in size, and how soon to trim again if so.
func (l *logStreams) trim() (grew bool, interval time.Duration) {
	interval = maxTrimInterval
	if reader := l.readBack.Load(); reader != nil && reader.tap.Shape() != Plain {
		// A write between this and the trim is read at the next call, which the change of size brings about.
		reader.CatchUp()
		interval = tapInterval
	}
	for _, file := range l.files() {
		changed, next := file.trim(l.limit)
		grew, interval = grew || changed, min(interval, next)
		if file.cannotPunch {
			l.uncapped()
		}
	}
	return grew, interval
}

func (l *logStreams) files() []*logFile {
	l.mu.Lock()
	defer l.mu.Unlock()
	return append(slices.Clone(l.others), l.current)
}

// reopenLog opens a new log at path if the open one was deleted or renamed. It returns the
// open one if not, or if it cannot.
func reopenLog(path string, open *logFile) *logFile {
	info, err := open.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return open
	}
	switch named, err := os.Stat(path); {
	case err == nil && os.SameFile(info, named):
		return open
	case err == nil && !named.Mode().IsRegular(): // Opening a named pipe would wait for a reader.
		log.Printf("cannot open the log again: %s is no longer a regular file", path)
		return open
	}
	file, err := OpenLog(path)
	if err != nil {
		log.Print(err)
		return open
	}
	return &logFile{File: file}
}

func (l *logStreams) ConnectAgent(cmd *exec.Cmd) (release func()) {
	type position struct {
		file *logFile
		size int64
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	old := l.current
	start := bounded.Call(context.Background(), diskTimeout, position{old, l.tailFrom}, func(context.Context) position {
		file := reopenLog(l.path, old)
		return position{file, file.size()}
	})
	l.current, l.tailFrom = start.file, start.size
	if l.current != old {
		if old.inUse {
			l.others = append(l.others, old)
		} else {
			go old.Close() // Closing a large deleted file takes a while.
		}
		l.follower.wake()
	}
	if reader := l.readBack.Load(); reader != nil {
		bounded.Call(context.Background(), diskTimeout, false, func(context.Context) bool {
			reader.follow(start.file, start.size)
			return true
		})
		reader.tap.Begin(start.size)
	}
	cmd.Stdout, cmd.Stderr = l.current.File, l.current.File
	return l.input.connect(cmd)
}

func (l *logStreams) ConnectSidecar(cmd *exec.Cmd) (release func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	file := l.sidecarLog()
	file.inUse = true
	cmd.Stdout, cmd.Stderr = file.File, file.File
	return func() {}
}

// sidecarLog returns the file that sidecars write to. They keep out of a log that may hold the
// agent's events. The caller holds mu.
func (l *logStreams) sidecarLog() *logFile {
	reader := l.readBack.Load()
	if reader == nil || reader.tap.Shape() == Plain || !fileType(l.current.File).IsRegular() {
		return l.current
	}
	if l.sidecars == nil {
		file := bounded.Call(context.Background(), diskTimeout, nil, func(context.Context) *os.File {
			file, err := OpenLog(l.path + sidecarLogSuffix)
			if err != nil {
				log.Printf("the sidecars share the agent's log: %v", err)
			}
			return file
		})
		if file == nil {
			return l.current
		}
		l.sidecars = &logFile{File: file}
		l.others = append(l.others, l.sidecars)
		l.follower.wake()
	}
	return l.sidecars
}

func (l *logStreams) Tap(tap Tap) Source {
	reader := &readBack{tap: tap, deliver: tap.Stdout}
	l.mu.Lock()
	defer l.mu.Unlock()
	reader.follow(l.current, l.current.size())
	l.readBack.Store(reader)
	l.input.setTap(tap, reader.CatchUp)
	return reader
}

func (l *logStreams) Tail() []byte {
	l.mu.Lock()
	file, from, sidecars := l.current, l.tailFrom, l.sidecars
	l.mu.Unlock()
	return bounded.Call(context.Background(), diskTimeout, nil, func(context.Context) []byte {
		if sidecars == nil {
			return file.tail(from)
		}
		return joinTails(sidecars.tail(0), file.tail(from))
	})
}

func (l *logStreams) Close(context.Context) {
	l.input.close()
	closed := bounded.Call(context.Background(), diskTimeout, false, func(context.Context) bool {
		l.follower.close()
		if reader := l.readBack.Load(); reader != nil {
			reader.follow(nil, 0)
		}
		for _, file := range l.files() {
			file.Close()
		}
		return true
	})
	if !closed {
		log.Printf("cannot close the log: no answer from its file system in %s", diskTimeout)
	}
}
