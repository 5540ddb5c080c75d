package stdio

import (
	"log"
	"os"
	"sync"
	"time"
)

const (
	// tapInterval is how often a growing file is read for a tap.
	tapInterval = 20 * time.Millisecond
	// maxTapLag is how far a tap may fall behind a file before it skips ahead, since a log is not trimmed meanwhile.
	maxTapLag = 256 << 20
)

// readBack reads a file for a [Tap], while the agent writes to that file itself. It is a [Source].
type readBack struct {
	tap     Tap
	deliver func([]byte)

	// mu guards the rest.
	mu   sync.Mutex
	file *logFile
	// reader and buffer are nil except while the file is being followed.
	reader *os.File
	buffer []byte
	offset int64
}

// follow moves to that place in a file, or with nil stops reading.
func (r *readBack) follow(file *logFile, offset int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.release()
	r.file, r.offset = file, offset
}

func (r *readBack) release() {
	if r.reader != nil {
		r.reader.Close()
	}
	r.file, r.reader, r.buffer = nil, nil, nil
}

func (r *readBack) Rewind(offset int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.offset = offset
}

func (*readBack) Backlogged() bool { return false }

func (r *readBack) CatchUp() { r.readNew() }

// readNew gives the tap what has been written since the last call, and reports whether there was any.
func (r *readBack) readNew() (grew bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.file == nil {
		return false
	}
	size := r.file.size()
	if size < r.offset {
		r.offset = 0 // It was truncated.
	}
	r.offset = max(r.offset, size-maxTapLag)
	for r.offset < size && r.tap.Shape() != Plain && r.open() {
		n, err := r.reader.ReadAt(r.buffer[:min(int64(len(r.buffer)), size-r.offset)], r.offset)
		r.deliver(r.buffer[:n])
		r.offset += int64(n)
		grew = true
		if err != nil {
			break // It was truncated just now.
		}
	}
	if r.tap.Shape() == Plain {
		r.release()
	}
	return grew
}

func (r *readBack) open() bool {
	if r.reader != nil {
		return true
	}
	reader, err := os.Open(procPath(r.file.File))
	if err != nil {
		log.Printf("cannot read the agent's output back, so no turn in it is judged: %v", err)
		r.release()
		return false
	}
	r.reader, r.buffer = reader, make([]byte, readBytes)
	return true
}
