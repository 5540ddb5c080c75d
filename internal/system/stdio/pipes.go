package stdio

import (
	"context"
	"fmt"
	"os"
	"os/exec"
)

// pipes passes output on to the guest's own streams, byte for byte.
type pipes struct {
	stdin  *os.File
	ends   []*os.File // stdout's, then stderr's unless it is the same
	relays []*relay
}

// Pipes sends output to stdout and stderr. The agent reads stdin, or /dev/null if that is nil.
func Pipes(stdin, stdout, stderr *os.File) (Streams, error) {
	targets := []*os.File{stdout, stderr}
	if sameFile(stdout, stderr) {
		// Two pipes would shuffle the lines of `2>&1`.
		targets = targets[:1]
	}
	p := &pipes{stdin: stdin}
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
	return p, nil
}

func sameFile(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func (p *pipes) ConnectAgent(cmd *exec.Cmd) {
	for _, relay := range p.relays {
		relay.forget()
	}
	if p.stdin != nil {
		cmd.Stdin = p.stdin
	}
	p.ConnectSidecar(cmd)
}

func (p *pipes) ConnectSidecar(cmd *exec.Cmd) {
	cmd.Stdout, cmd.Stderr = p.ends[0], p.ends[len(p.ends)-1]
}

func (p *pipes) Tail() (tail []byte) {
	for _, relay := range p.relays {
		tail = append(append(tail, '\n'), relay.caughtUpTail()...)
	}
	return tail
}

func (p *pipes) Close(ctx context.Context) {
	for i, relay := range p.relays {
		p.ends[i].Close()
		relay.close(ctx)
	}
}
