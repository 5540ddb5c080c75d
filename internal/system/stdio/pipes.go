package stdio

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"sync"
)

// pipes passes output on to the guest's own streams, byte for byte.
type pipes struct {
	stdin  input
	ends   []*os.File // the writing end for stdout, then that for stderr unless it is the same
	relays []*relay

	mu sync.Mutex
	// sidecarEnds holds each sidecar's own copy of ends, by its command line. mu guards it.
	sidecarEnds map[string][]*os.File
}

// Pipes sends output to stdout and stderr. The agent reads stdin, or /dev/null if that is nil.
func Pipes(stdin, stdout, stderr *os.File) (Streams, error) {
	targets := []*os.File{stdout, stderr}
	if sameFile(stdout, stderr) {
		// Two pipes would reorder the lines of `2>&1`.
		targets = targets[:1]
	}
	p := &pipes{sidecarEnds: map[string][]*os.File{}}
	for _, target := range targets {
		source, end, err := os.Pipe()
		if err != nil {
			return nil, fmt.Errorf("cannot make a pipe for the agent's output: %w", err)
		}
		relay, err := newRelay(source, target)
		if err != nil {
			return nil, err
		}
		p.ends, p.relays = append(p.ends, end), append(p.relays, relay)
	}
	p.stdin = newInput(stdin, false)
	return p, nil
}

func sameFile(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func (p *pipes) ConnectAgent(cmd *exec.Cmd) {
	for _, relay := range p.relays {
		relay.resetTail()
	}
	p.stdin.connect(cmd)
	connectOutput(cmd, p.ends)
}

// ConnectSidecar opens the pipes again for each sidecar, so that one that sets O_NONBLOCK
// does not make the writes of the agent or of another sidecar fail.
func (p *pipes) ConnectSidecar(cmd *exec.Cmd) {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := strings.Join(cmd.Args, "\x00")
	if p.sidecarEnds[key] == nil {
		for _, end := range p.ends {
			own, err := reopen(end)
			if err != nil {
				log.Printf("cannot give a sidecar its own end of the output pipe: %v", err)
				own = end
			}
			p.sidecarEnds[key] = append(p.sidecarEnds[key], own)
		}
	}
	connectOutput(cmd, p.sidecarEnds[key])
}

func connectOutput(cmd *exec.Cmd, ends []*os.File) {
	for _, end := range ends {
		setBlocking(end) // The last process to have it may have set O_NONBLOCK.
	}
	cmd.Stdout, cmd.Stderr = ends[0], ends[len(ends)-1]
}

func (p *pipes) Tail() (tail []byte) {
	for _, relay := range p.relays {
		tail = append(append(tail, '\n'), relay.caughtUpTail()...)
	}
	return tail
}

func (p *pipes) Close(ctx context.Context) {
	p.stdin.close()
	p.mu.Lock()
	for _, ends := range p.sidecarEnds {
		for _, end := range ends {
			end.Close()
		}
	}
	p.mu.Unlock()
	for i, relay := range p.relays {
		p.ends[i].Close()
		relay.close(ctx)
	}
}
