package stdio

import (
	"context"
	"io"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/internal/bounded"
)

// output is the way from a process to one of the guest's own streams: a [relay], or [direct], or a [fileOutput].
type output interface {
	// connect returns the file for a new process to write to. Call release once it has started.
	connect() (file *os.File, release func())
	// begin starts a new tail.
	begin()
	// setTap starts passing the printed bytes to deliver, which is one of tap's methods.
	setTap(tap Tap, deliver func([]byte))
	catchUp()
	backlogged() bool
	tail() []byte
	close(ctx context.Context)
}

// direct gives processes the guest's own stream, and sees nothing of what they print.
type direct struct{ file *os.File }

func (d direct) connect() (*os.File, func()) { return d.file, func() {} }
func (direct) begin()                        {}
func (direct) setTap(Tap, func([]byte))      {}
func (direct) catchUp()                      {}
func (direct) backlogged() bool              { return false }
func (direct) tail() []byte                  { return nil }
func (direct) close(context.Context)         {}

// fileOutput gives processes the guest's own stream, which is a regular file, and reads that back.
// So a write that fails, as on a full disk, fails in the process that made it.
type fileOutput struct {
	direct
	written  *logFile
	tailFrom atomic.Int64
	// readBack and follower are nil without a tap.
	readBack *readBack
	follower *follower
}

func newFileOutput(file *os.File) *fileOutput {
	f := &fileOutput{direct: direct{file}, written: &logFile{File: file}}
	f.begin()
	return f
}

// canReadBack reports whether file is a regular one that this user may open for reading.
func canReadBack(file *os.File) bool {
	return fileType(file).IsRegular() && unix.Access(procPath(file), unix.R_OK) == nil
}

func (f *fileOutput) begin() {
	offset, err := f.file.Seek(0, io.SeekCurrent)
	if flags, _ := statusFlags(f.file); err != nil || flags&unix.O_APPEND != 0 {
		offset = f.written.size()
	}
	f.tailFrom.Store(offset)
	if f.readBack != nil {
		f.readBack.follow(f.written, offset)
		f.follower.wake()
	}
}

func (f *fileOutput) setTap(tap Tap, deliver func([]byte)) {
	f.readBack = &readBack{tap: tap, deliver: deliver}
	f.readBack.follow(f.written, f.tailFrom.Load())
	files := func() []*logFile {
		if tap.Shape() == Plain {
			return nil
		}
		return []*logFile{f.written}
	}
	f.follower = newFollower(files, func() (bool, time.Duration) { return f.readBack.readNew(), tapInterval })
	f.follower.start()
}

func (f *fileOutput) catchUp() {
	if f.readBack != nil {
		f.readBack.CatchUp()
	}
}

func (f *fileOutput) tail() []byte {
	return bounded.Call(context.Background(), diskTimeout, nil, func(context.Context) []byte { return f.written.tail(f.tailFrom.Load()) })
}

func (f *fileOutput) close(context.Context) {
	if f.readBack == nil {
		return
	}
	bounded.Call(context.Background(), diskTimeout, false, func(context.Context) bool {
		f.follower.close()
		f.readBack.follow(nil, 0)
		return true
	})
}
