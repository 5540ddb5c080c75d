// Package guestlog is the guest's own log: a small, capped file in the state folder, with
// each change of state and each error that no report can carry. It leaves the sandbox only in a sealed post-mortem.
package guestlog

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/internal/atomicfile"
	"github.com/clawguest/clawguest/internal/capped"
	"github.com/clawguest/clawguest/report/redact"
)

const (
	fileName = "guest.log"
	// At maxBytes the log is renamed to fileName + ".1", in place of the last one.
	maxBytes = 256 << 10
	maxLine  = 2 << 10
	// repeatAfter is how long a line that keeps coming is left out. recentLines bounds how many are tracked.
	repeatAfter = time.Minute
	recentLines = 8
	// queuedLines is how many lines may wait for the disk.
	queuedLines  = 1024
	flushTimeout = time.Second
)

// Path is the log of the guest in that folder.
func Path(stateDir string) string { return filepath.Join(stateDir, fileName) }

// Start sends the standard logger's lines there, under a command's name. They are written in
// the background, so that no disk can block whoever logs. Call [Flush] before the process ends.
func Start(stateDir, name string) {
	w := &writer{path: Path(stateDir), name: fmt.Sprintf("%s[%d]", name, os.Getpid())}
	q := queue{w, make(chan func(), queuedLines)}
	go func() {
		for work := range q.work {
			work()
		}
	}()
	log.SetFlags(0)
	log.SetOutput(q)
}

// Flush gives the disk a moment to take the lines that have been logged.
func Flush() {
	q, started := log.Writer().(queue)
	if !started {
		return
	}
	flushed := make(chan struct{})
	if q.add(func() { close(flushed) }) {
		select {
		case <-flushed:
		case <-time.After(flushTimeout):
		}
	}
}

type queue struct {
	writer *writer
	work   chan func()
}

// add drops the work if the disk is too far behind.
func (q queue) add(work func()) bool {
	select {
	case q.work <- work:
		return true
	default:
		return false
	}
}

func (q queue) Write(p []byte) (int, error) {
	text, now := strings.TrimSpace(string(p)), time.Now()
	q.add(func() { q.writer.write(text, now) })
	return len(p), nil
}

// writer is used by one goroutine.
type writer struct {
	path, name string
	recent     []recentLine
}

type recentLine struct {
	text string
	at   time.Time
}

// write opens the file each time, so that processes can share it and a deleted one comes
// back. It makes no folder, and it drops a line that it cannot write, having nowhere to say so.
func (w *writer) write(text string, now time.Time) {
	if w.isRepeat(text, now) {
		return
	}
	file, err := os.OpenFile(w.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	atomicfile.GiveToFolderOwner(w.path)
	text = strings.Join(strings.Fields(redact.Text(text)), " ")
	fmt.Fprintf(file, "%s %s %s\n", now.UTC().Format("2006-01-02T15:04:05.000Z"), w.name, strings.ToValidUTF8(text[:min(len(text), maxLine)], ""))
	if info, err := file.Stat(); err == nil && info.Size() >= maxBytes {
		_ = os.Rename(w.path, w.path+".1")
	}
}

// isRepeat leaves out an error that a loop keeps meeting. A change of state is always written.
func (w *writer) isRepeat(text string, now time.Time) bool {
	if !strings.HasPrefix(text, "cannot ") {
		return false
	}
	w.recent = slices.DeleteFunc(w.recent, func(l recentLine) bool { return now.Sub(l.at) >= repeatAfter })
	if slices.ContainsFunc(w.recent, func(l recentLine) bool { return l.text == text }) {
		return true
	}
	w.recent = capped.Append(w.recent, recentLine{text, now}, recentLines)
	return false
}
