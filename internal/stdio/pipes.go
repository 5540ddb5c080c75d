package stdio

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"
)

// outlet is a pipe whose content a relay passes on.
type outlet struct {
	// end is the writing end.
	end *os.File
	*relay
}

func newOutlet(to io.Writer) (outlet, error) {
	source, end, err := os.Pipe()
	if err != nil {
		return outlet{}, fmt.Errorf("cannot make a pipe for the agent's output: %w", err)
	}
	relay, err := newRelay(source, to)
	return outlet{end, relay}, err
}

// pipes passes output on to the guest's own streams, byte for byte.
type pipes struct {
	stdin          input
	stdout, stderr *os.File
	// outlets are those for stdout, then that for stderr unless it is the same.
	outlets []outlet
	// router is nil without a tap.
	router *sidecarRouter

	// mu guards the rest.
	mu sync.Mutex
	// sidecarOutlets are made for the first sidecar beside a tap, which must get the agent's output alone.
	sidecarOutlets []outlet
	// sidecarEnds holds each sidecar's own copy of the writing ends, by its command line.
	sidecarEnds map[string][]*os.File
}

// Pipes sends output to stdout and stderr. The agent reads stdin, or /dev/null if that is nil.
func Pipes(stdin, stdout, stderr *os.File) (Tappable, error) { return newPipes(stdin, stdout, stderr) }

func newPipes(stdin, stdout, stderr *os.File) (p *pipes, err error) {
	p = &pipes{stdout: stdout, stderr: stderr, sidecarEnds: map[string][]*os.File{}}
	if p.outlets, err = p.newOutlets(Blocking(stdout)); err == nil {
		p.stdin = newInput(stdin, false)
	}
	return p, err
}

func (p *pipes) newOutlets(stdout io.Writer) ([]outlet, error) {
	first, err := newOutlet(stdout)
	// Two pipes would reorder the lines of `2>&1`.
	if err != nil || sameFile(p.stdout, p.stderr) {
		return []outlet{first}, err
	}
	second, err := newOutlet(Blocking(p.stderr))
	return []outlet{first, second}, err
}

func sameFile(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func (p *pipes) Tap(tap Tap) Source {
	p.routeSidecars(tap)
	var source relaySource
	for i, o := range p.outlets {
		o.setTap([]func([]byte){tap.Stdout, tap.Stderr}[i])
		source = append(source, o.relay)
	}
	return source
}

func (p *pipes) routeSidecars(tap Tap) {
	p.router = &sidecarRouter{tap: tap, stdout: Blocking(p.stdout), stderr: Blocking(p.stderr)}
}

func (p *pipes) ConnectAgent(cmd *exec.Cmd) {
	var ends []*os.File
	for _, o := range p.outlets {
		o.resetTail()
		ends = append(ends, o.end)
	}
	if p.router != nil {
		p.router.tap.Begin(0)
		// An agent that is fed through stdin is likely to be read by a program too.
		if p.stdin.file != nil {
			p.router.holdUntil.Store(time.Now().Add(sidecarHold).UnixNano())
		}
	}
	p.stdin.connect(cmd)
	connectOutput(cmd, ends)
}

// ConnectSidecar opens the pipes again for each sidecar, so that one that sets O_NONBLOCK
// does not make the writes of the agent or of another sidecar fail.
func (p *pipes) ConnectSidecar(cmd *exec.Cmd) {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := strings.Join(cmd.Args, "\x00")
	if p.sidecarEnds[key] == nil {
		for _, o := range p.outletsForSidecars() {
			own, err := reopen(o.end)
			if err != nil {
				log.Printf("cannot give a sidecar its own end of the output pipe: %v", err)
				own = o.end
			}
			p.sidecarEnds[key] = append(p.sidecarEnds[key], own)
		}
	}
	connectOutput(cmd, p.sidecarEnds[key])
}

func (p *pipes) outletsForSidecars() []outlet {
	if p.router == nil {
		return p.outlets
	}
	if p.sidecarOutlets == nil {
		outlets, err := p.newOutlets(p.router)
		if err != nil {
			log.Printf("a sidecar's output goes to the agent's stderr: %v", err)
			return p.outlets[len(p.outlets)-1:]
		}
		p.sidecarOutlets = outlets
	}
	return p.sidecarOutlets
}

func connectOutput(cmd *exec.Cmd, ends []*os.File) {
	for _, end := range ends {
		setBlocking(end) // The last process to have it may have set O_NONBLOCK.
	}
	cmd.Stdout, cmd.Stderr = ends[0], ends[len(ends)-1]
}

func (p *pipes) Tail() (tail []byte) {
	for _, o := range p.outlets {
		tail = append(append(tail, '\n'), o.caughtUpTail()...)
	}
	return tail
}

func (p *pipes) Close(ctx context.Context) {
	p.stdin.close()
	if p.router != nil {
		p.router.holdUntil.Store(0)
	}
	p.mu.Lock()
	for _, ends := range p.sidecarEnds {
		for _, end := range ends {
			end.Close()
		}
	}
	outlets := slices.Concat(p.outlets, p.sidecarOutlets)
	p.mu.Unlock()
	for _, o := range outlets {
		o.end.Close()
		o.close(ctx)
	}
}
