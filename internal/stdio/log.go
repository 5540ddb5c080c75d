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
	"github.com/clawguest/clawguest/internal/filewatch"
	"github.com/clawguest/clawguest/internal/sleep"
)

// The intervals at which a log that is not growing is checked, with and without inotify.
const (
	idlePoll      = time.Minute
	unwatchedPoll = 100 * time.Millisecond
)

// diskTimeout limits each wait for the log's file system, since the log may be on a dead mount.
const diskTimeout = 2 * time.Second

// logStreams has the processes append to a file themselves. With no pipe through the
// guest, they go on logging after it has died, and at the speed of a plain file.
type logStreams struct {
	stdin    input
	path     string
	limit    int64
	uncapped func()

	watcher *filewatch.Watcher
	stop    context.CancelFunc
	stopped chan struct{}
	tap     atomic.Pointer[logTap]

	// mu guards the rest, and each file's inUse.
	mu      sync.Mutex
	current *logFile
	// sidecars is their own log, if they have one.
	sidecars *logFile
	// others are that, and files that were deleted or renamed. They are trimmed for as long as they may be written to.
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
	ctx, stop := context.WithCancel(context.Background())
	l := &logStreams{
		stdin: newInput(stdin, true), path: file.Name(), limit: limit, uncapped: sync.OnceFunc(uncapped),
		watcher: filewatch.New(), stop: stop, stopped: make(chan struct{}),
		// A detached guest prints to this file too, and so may an adopted process.
		current: &logFile{File: file, inUse: true},
	}
	go func() {
		defer close(l.stopped)
		defer l.watcher.Close()
		// A device or a pipe takes no disk space.
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			l.keepTrimmed(ctx)
		}
	}()
	return l
}

// keepTrimmed trims the log until ctx ends, and once more then. A log that is growing is
// polled, since a standing inotify watch would slow every write. One that has stopped
// growing is watched, so that a burst is noticed at its first write.
func (l *logStreams) keepTrimmed(ctx context.Context) {
	defer l.trim()
	for ctx.Err() == nil {
		// The watch is set before the sizes are read, so that no write falls between the two.
		watched := l.watch()
		if grew, _ := l.trim(); !grew && !l.awaitWrite(ctx, watched) {
			continue
		}
		l.watcher.Watch(nil, nil)
		_, interval := l.trim()
		for grew := true; grew && sleep.For(ctx, interval); {
			grew, interval = l.trim()
		}
	}
}

// watch sets a watch on every file, and reports whether it could.
func (l *logStreams) watch() (complete bool) {
	for {
		files := l.files()
		var paths []string
		for _, file := range files {
			paths = append(paths, procPath(file.File))
		}
		// Watch forgets a wake-up from ConnectAgent, so a file that was added meanwhile needs another round.
		if complete = l.watcher.Watch(paths, nil); slices.Equal(files, l.files()) {
			return complete
		}
	}
}

// awaitWrite reports whether a file was written to before it was time to poll.
func (l *logStreams) awaitWrite(ctx context.Context, watched bool) bool {
	if watched {
		return l.watcher.Wait(ctx, idlePoll)
	}
	return l.watcher.Wait(ctx, unwatchedPoll)
}

// trim trims every file, once a tap has read what is new. It reports whether any has changed in size, and how soon to trim again if so.
func (l *logStreams) trim() (grew bool, interval time.Duration) {
	interval = maxTrimInterval
	if reader := l.tap.Load(); reader != nil && reader.tap.Shape() != Plain {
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

func (l *logStreams) ConnectAgent(cmd *exec.Cmd) {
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
	if l.current, l.tailFrom = start.file, start.size; l.current != old {
		if old.inUse {
			l.others = append(l.others, old)
		} else {
			go old.Close() // Closing a large deleted file takes a while.
		}
		l.watcher.Wake()
	}
	if reader := l.tap.Load(); reader != nil {
		bounded.Call(context.Background(), diskTimeout, false, func(context.Context) bool {
			reader.follow(start.file, start.size)
			return true
		})
		reader.tap.Begin(start.size)
	}
	l.stdin.connect(cmd)
	cmd.Stdout, cmd.Stderr = l.current.File, l.current.File
}

func (l *logStreams) ConnectSidecar(cmd *exec.Cmd) {
	l.mu.Lock()
	defer l.mu.Unlock()
	file := l.sidecarLog()
	file.inUse = true
	cmd.Stdout, cmd.Stderr = file.File, file.File
}

func (l *logStreams) Tail() []byte {
	l.mu.Lock()
	file, from := l.current, l.tailFrom
	l.mu.Unlock()
	return bounded.Call(context.Background(), diskTimeout, nil, func(context.Context) []byte { return file.tail(from) })
}

func (l *logStreams) Close(context.Context) {
	l.stop()
	l.stdin.close()
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		<-l.stopped
		if reader := l.tap.Load(); reader != nil {
			reader.follow(nil, 0)
		}
		for _, file := range l.files() {
			file.Close()
		}
	}()
	select {
	case <-closed:
	case <-time.After(diskTimeout):
		log.Printf("cannot close the log: no answer from its file system in %s", diskTimeout)
	}
}
