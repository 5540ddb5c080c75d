package stdio

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// The log's size is polled, because an inotify watch would slow every write.
const (
	quietPoll   = 5 * time.Second
	growingPoll = 50 * time.Millisecond
)

// logFile is appended to by the processes themselves, so they outlive the guest.
type logFile struct {
	stdin, file *os.File
	limit       int64
	// tailFrom is the log's size when the agent started.
	tailFrom int64
	stop     context.CancelFunc
	stopped  chan struct{}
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

// Log sends output to file, and keeps the last limit bytes of it on disk. It
// calls uncapped once if the file system cannot drop the rest.
func Log(stdin, file *os.File, limit int64, uncapped func()) Streams {
	ctx, stop := context.WithCancel(context.Background())
	log := &logFile{stdin: stdin, file: file, limit: limit, stop: stop, stopped: make(chan struct{})}
	go func() {
		defer close(log.stopped)
		if errors.Is(log.keepCapped(ctx), unix.EOPNOTSUPP) {
			uncapped()
		}
	}()
	return log
}

// keepCapped punches a hole over the oldest bytes, which needs no help from the
// writers and moves nothing under a reader.
func (l *logFile) keepCapped(ctx context.Context) error {
	const block = 4096
	var size, dropped int64
	for last := false; ; {
		previous := size
		size = l.size()
		if size < previous {
			dropped = 0 // someone truncated it
		}
		if excess := (size - l.limit) / block * block; excess > dropped {
			err := unix.Fallocate(int(l.file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, excess)
			if errors.Is(err, unix.EOPNOTSUPP) {
				return err
			} else if err == nil {
				dropped = excess
			}
		}
		if last {
			return nil
		}
		pause := quietPoll
		if size-previous > l.limit/256 {
			pause = growingPoll
		}
		select {
		case <-ctx.Done():
			last = true
		case <-time.After(pause):
		}
	}
}

func (l *logFile) size() int64 {
	info, err := l.file.Stat()
	if err != nil {
		return 0
	}
	return info.Size()
}

func (l *logFile) ConnectAgent(cmd *exec.Cmd) {
	l.tailFrom = l.size()
	if l.stdin != nil {
		cmd.Stdin = l.stdin
	}
	l.ConnectSidecar(cmd)
}

func (l *logFile) ConnectSidecar(cmd *exec.Cmd) { cmd.Stdout, cmd.Stderr = l.file, l.file }

func (l *logFile) Tail() []byte {
	size := l.size()
	if size == 0 {
		return nil // also a device or a pipe, which must not be read
	}
	if size < l.tailFrom {
		l.tailFrom = 0
	}
	// By descriptor, since the log may have been renamed.
	reader, err := os.Open("/proc/self/fd/" + strconv.Itoa(int(l.file.Fd())))
	if err != nil {
		return nil
	}
	defer reader.Close()
	from := max(l.tailFrom, size-tailBytes)
	tail := make([]byte, size-from)
	n, _ := reader.ReadAt(tail, from)
	return tail[:n]
}

func (l *logFile) Close(context.Context) {
	l.stop()
	<-l.stopped
	l.file.Close()
}
