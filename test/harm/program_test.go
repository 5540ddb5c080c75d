package harm_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// scenario is a small program and its surroundings. Every scenario behaves the same way each time that it runs alone.
type scenario struct {
	script        string
	stdin, stdout string
	// input replaces the usual few lines. late holds it back until the program has made the file "started".
	input string
	late  bool
	// merged sends stderr to stdout.
	merged, root bool
	// setup is shell code that the caller runs first, to set limits and ignore signals.
	setup string
	// signal, unless 0, is sent by sender when the program makes the file "ready".
	signal syscall.Signal
	sender string
	// outlastsSignal says that the program then waits for a line from the named pipe "gate".
	outlastsSignal bool
	// swept says that the program is stopped or killed, after which the design lets the guest end its leftovers.
	swept bool
}

func (s scenario) String() string {
	return fmt.Sprintf("stdin: %s; late: %t; stdout: %s; merged: %t; root: %t; setup: %q; signal: %d to %s\n%s",
		s.stdin, s.late, s.stdout, s.merged, s.root, s.setup, s.signal, s.sender, s.script)
}

// The kinds of stream.
const (
	null, pipe, socket, file, terminal = "/dev/null", "a pipe", "a socket", "a file", "a terminal"
	slowPipe, closedPipe, closingPipe  = "a slow reader", "a closed pipe", "a reader that leaves"
	appended, smallFile, full          = "an appended file", "a file with a size limit", "/dev/full"
)

// The senders of a signal.
const toProcess, toGroup, byKeyboard = "the process", "its group", "the keyboard"

type drawing struct {
	*rand.Rand
	scenario
	lines []string
}

func (d *drawing) oneOf(choices ...string) string { return choices[d.IntN(len(choices))] }
func (d *drawing) chance(percent int) bool        { return d.IntN(100) < percent }
func (d *drawing) add(format string, args ...any) {
	d.lines = append(d.lines, fmt.Sprintf(format, args...))
}

func draw(seed uint64) scenario {
	d := &drawing{Rand: rand.New(rand.NewPCG(seed, 0))}
	d.drawSurroundings()
	if d.chance(80) {
		d.add("#!/bin/sh")
	}
	if d.stdout == closingPipe {
		d.add("while echo more; do sleep 0.01; done")
	}
	// What runs beside the program would race with a failing stream, with the order of a merged one, or with a terminal's hang-up.
	mayOverlap := !d.outputFails() && !d.merged && d.stdout != terminal
	filtered := mayOverlap && d.chance(25)
	if filtered {
		d.add(`mkfifo filter; { sleep 0.1; sed 's/^/> /' | tee copy; } <filter & exec >filter`)
	}
	for range 1 + d.IntN(5) {
		d.drawStep()
	}
	if d.stdout != terminal && d.chance(30) {
		d.add("%s sleep 1000 </dev/null >/dev/null 2>&1 3>&- 9>&- &", d.oneOf("", "setsid", "nohup"))
		d.add(`until [ "$(cat /proc/$!/comm)" = sleep ]; do sleep 0.01; done`)
	}
	if !d.outputFails() && d.chance(40) {
		d.drawSignal(filtered)
	}
	d.drawEnding(mayOverlap)
	d.script = strings.Join(d.lines, "\n") + "\n"
	return d.scenario
}

func (d *drawing) outputFails() bool {
	return slices.Contains([]string{closedPipe, closingPipe, smallFile, full}, d.stdout)
}

func (d *drawing) drawSurroundings() {
	d.stdin = d.oneOf(null, pipe, socket, file)
	d.stdout = d.oneOf(null, pipe, pipe, socket, file, appended, terminal, terminal, slowPipe, closedPipe, closingPipe, smallFile, full)
	if d.stdout == terminal && d.chance(50) {
		d.stdin = terminal
	}
	d.merged, d.root = !d.outputFails() && d.stdout != terminal && d.chance(25), d.chance(30)
	d.setup = "ulimit -c 0; " + d.oneOf("", "", "umask 027;", "ulimit -Sn 200;", "trap '' PIPE;", "set -- env --block-signal=USR2,QUIT \"$@\";", "trap '' QUIT USR2 XFSZ;", "export A='b c' EMPTY=;")
	if d.stdout == smallFile {
		d.setup += "ulimit -f 200;"
	}
}

func (d *drawing) drawStep() {
	steps := []string{
		"echo out", "echo err >&2", "seq 40000", "seq 40000 >&2", "printf 'bytes \\0 \\377 \\r\\n'", "echo a; echo b >&2; echo c",
		"echo three >&3; echo nine >&9", "echo kept >>notes", "mkdir -p made && : >made/file",
		`read -r line; echo "read $line"`, `for fd in 0 1 2; do [ -t $fd ] && echo "$fd is a terminal"; done`,
		"env | sort", "umask; ulimit -a; pwd", "grep -E 'Sig(Ign|Blk)' /proc/self/status", "cat /proc/self/oom_score_adj", "ls /proc/self/fd",
		`{ echo tty >/dev/tty; } 2>/dev/null || echo "no terminal"`,
		// A stream agent, alone and beneath wrappers that hold its output back, retry it or outlive it.
		"./claude 'cat turn'", "./claude 'cat turn' | { sleep 0.3; cat; }", `held=$(./claude 'cat begin; sleep 0.2; cat end'); echo "$held"`,
		"./claude 'cat begin; sleep 0.2; kill -9 $$' || { sleep 0.8; ./claude 'cat turn'; }", "./claude 'cat begin; sleep 0.2; exit 3'; sleep 0.8; echo pushed >>notes",
	}
	if d.stdin != terminal {
		steps = append(steps, "cat", "wc -l")
	}
	step := d.oneOf(steps...)
	// A pipeline's first command would race with the failure of its last.
	if d.outputFails() && strings.Contains(step, "|") {
		step = "seq 40000"
	}
	d.add("%s", step)
}

func (d *drawing) drawSignal(filtered bool) {
	d.signal = []syscall.Signal{syscall.SIGTERM, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGALRM}[d.IntN(6)]
	d.sender = d.oneOf(toProcess, toGroup)
	switch {
	case filtered: // A signal to the group would race with the filter.
		d.sender = toProcess
	case d.stdout == terminal && d.chance(50):
		d.signal, d.sender = syscall.SIGINT, byKeyboard
	}
	d.swept = d.signal == syscall.SIGTERM || d.signal == syscall.SIGINT
	name := strings.TrimPrefix(unix.SignalName(d.signal), "SIG")
	switch d.IntN(4) {
	case 0:
		d.swept = true
	case 1:
		d.add("trap 'echo got >>got; seq 30000; exit 9' %s", name)
	case 2:
		d.add("trap 'echo got >>got; sleep 0.5; echo saved >>notes; exit 0' %s", name)
	default:
		d.add("trap 'echo got >>got' %s", name)
		d.outlastsSignal = true
	}
	d.add("exec 7<>gate; : >ready; until read -r line <&7; do :; done")
}

func (d *drawing) drawEnding(mayOverlap bool) {
	ending := d.oneOf("exit 0", "exit 0", "exit 1", "exit 125", "exit 137", "kill -9 $$", "kill -TERM $$", "kill -INT $$", "kill -SEGV $$")
	d.swept = d.swept || strings.HasPrefix(ending, "kill") && ending != "kill -SEGV $$"
	if mayOverlap && !d.swept && d.chance(50) {
		d.add("{ while kill -0 $$ 2>/dev/null; do sleep 0.02; done; sleep 0.2; echo late; echo late >&2; echo pushed >>late; } &")
	}
	d.add("%s", ending)
}
