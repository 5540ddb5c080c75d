package stdio

import (
	"context"
	"log"
	"os"
	"sync"
	"time"

	"github.com/clawguest/clawguest/internal/bounded"
)

const (
	// tapInterval is how often a growing log is read for a tap.
	tapInterval = 20 * time.Millisecond
	// maxTapLag is how far a tap may fall behind a log before it skips ahead, since the log is not trimmed meanwhile.
	maxTapLag = 256 << 20
	// sidecarLogSuffix is added to the log's path for the sidecars of an agent that prints events.
	sidecarLogSuffix = ".sidecars"
)

// logTap reads a log back for a [Tap]. The agent still writes to the file itself, and so outlives the guest.
type logTap struct {
	tap Tap

	// mu guards the rest.
	mu   sync.Mutex
	file *logFile
	// reader and buffer are nil except while the log is being followed.
	reader *os.File
	buffer []byte
	offset int64
}

// follow moves to that place in a log.
func (t *logTap) follow(file *logFile, offset int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.release()
	t.file, t.offset = file, offset
}

func (t *logTap) release() {
	if t.reader != nil {
		t.reader.Close()
	}
	t.file, t.reader, t.buffer = nil, nil, nil
}

func (t *logTap) Rewind(offset int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.offset = offset
}

func (*logTap) Backlogged() bool { return false }

func (t *logTap) CatchUp() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.file == nil {
		return
	}
	size := t.file.size()
	if size < t.offset {
		t.offset = 0 // It was truncated.
	}
	t.offset = max(t.offset, size-maxTapLag)
	for t.offset < size && t.tap.Shape() != Plain && t.open() {
		n, err := t.reader.ReadAt(t.buffer[:min(int64(len(t.buffer)), size-t.offset)], t.offset)
		t.tap.Stdout(t.buffer[:n])
		if t.offset += int64(n); err != nil {
			return // It was truncated just now.
		}
	}
	if t.tap.Shape() == Plain {
		t.release()
	}
}

func (t *logTap) open() bool {
	if t.reader != nil {
		return true
	}
	reader, err := os.Open(procPath(t.file.File))
	if err != nil {
		log.Printf("cannot read the log, so no turn in it is judged: %v", err)
		t.release()
		return false
	}
	t.reader, t.buffer = reader, make([]byte, 64<<10)
	return true
}

func (l *logStreams) Tap(tap Tap) Source {
	reader := &logTap{tap: tap}
	l.mu.Lock()
	defer l.mu.Unlock()
	reader.follow(l.current, l.current.size())
	l.tap.Store(reader)
	return reader
}

// sidecarLog returns the file that sidecars write to. The caller holds mu.
func (l *logStreams) sidecarLog() *logFile {
	if reader := l.tap.Load(); reader == nil || reader.tap.Shape() != Events {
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
		l.watcher.Wake()
	}
	return l.sidecars
}
