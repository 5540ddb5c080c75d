package stdio

import (
	"bytes"
	"context"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// heldPoll is how often an [Editor] that holds output back is asked for it.
const heldPoll = 10 * time.Millisecond

// Editor may change the agent's stdout after a [Tap] has read it. Its methods must return quickly, and must not call the [Source].
type Editor interface {
	// Edit is given the next bytes, or none while it holds some back, and returns those to pass on now. It must not keep p.
	Edit(p []byte) []byte
	// Held returns the number of bytes that it holds back. No more is read from the agent while that is [MaxHeld] or more.
	Held() int
	// End returns what it holds back, and whatever is to follow the last of the output.
	End() []byte
}

// MaxHeld limits what an [Editor] holds back.
const MaxHeld = maxQueued

func (r *relay) setEditor(editor Editor) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.editor = editor
}

// held returns how much the relay's editor holds back. The caller holds mu.
func (r *relay) held() int {
	if r.editor == nil {
		return 0
	}
	return r.editor.Held()
}

// pass queues the next bytes, or what the editor makes of them. The caller holds mu.
func (r *relay) pass(p []byte) {
	if r.editor != nil {
		p = r.editor.Edit(p)
	}
	if len(p) > 0 {
		r.queue = append(r.queue, p)
	}
}

// endEditing queues the editor's last bytes after all that has been printed by now.
func (r *relay) endEditing() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.editor == nil || r.broken {
		return
	}
	// This is at most what a pipe holds, which catchUp leaves there if the reader has stalled.
	if left := unread(r.source); left > 0 {
		r.take(make([]byte, left))
	}
	if last := r.editor.End(); len(last) > 0 {
		r.queue = append(r.queue, last)
	}
	r.editor = nil
}

// FirstLines consumes the whole lines that a file offers first, up to [MaxHeld] bytes. It waits for one of them
// until the file ends, patience has passed or ctx ends. It reads nothing from a terminal or another device.
func FirstLines(ctx context.Context, file *os.File, patience time.Duration) (lines [][]byte) {
	if !IsChannel(file) && !fileType(file).IsRegular() {
		return nil
	}
	var text []byte
	buffer, deadline := make([]byte, readBytes), time.Now().Add(patience)
	for hasLine := false; len(text) < MaxHeld && ctx.Err() == nil; {
		events, _ := poll(file, unix.POLLIN, int(heldPoll.Milliseconds()))
		if events == 0 && (hasLine || time.Now().After(deadline)) {
			break
		}
		if events == 0 {
			continue
		}
		n, err := file.Read(buffer)
		text, hasLine = append(text, buffer[:n]...), hasLine || bytes.IndexByte(buffer[:n], '\n') >= 0
		if err != nil {
			break
		}
	}
	for line := range bytes.Lines(text) {
		if bytes.HasSuffix(line, []byte("\n")) {
			lines = append(lines, line)
		}
	}
	return lines
}
