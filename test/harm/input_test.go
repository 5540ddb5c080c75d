package harm_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// The start of a conversation in the Agent Client Protocol, which has the guest read stdin as it passes.
const (
	initialize  = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":1}}` + "\n"
	initialized = `{"jsonrpc":"2.0","id":0,"result":{"protocolVersion":1,"agentCapabilities":{}}}`
)

// drawReader draws a program that reads some, all or none of an input that the guest may have to watch.
func drawReader(seed uint64) scenario {
	d := &drawing{Rand: rand.New(rand.NewPCG(seed, 1))}
	d.stdin, d.stdout = d.oneOf(pipe, pipe, socket, socket, file), d.oneOf(pipe, pipe, socket, socket, slowPipe, file)
	d.late = d.stdin != file && d.chance(60)
	d.add("#!/bin/sh\n: >started")
	var input strings.Builder
	if d.chance(50) {
		input.WriteString(initialize)
		d.add("read -r line; echo '%s'", initialized)
	}
	for i := range []int{1, 5, 40, 3000}[d.IntN(4)] {
		// Some lines are longer than any buffer on the way, and some are no JSON.
		filler := strings.Repeat("é", []int{0, 30, 70_000}[min(d.IntN(2)+max(0, 3-i)*d.IntN(2), 2)])
		fmt.Fprintf(&input, d.oneOf(`{"jsonrpc":"2.0","method":"_note","params":[%d,"%s"]}`+"\n", "line %d %s\r\n", "\x00\xff%d{%s\n"), i, filler)
	}
	d.input = strings.TrimSuffix(input.String(), d.oneOf("", "\n"))
	for range d.IntN(4) {
		d.add("%s", d.oneOf(
			"head -c 1 | cksum", "head -c 5000 | cksum", "head -c 100000", "dd bs=1 count=70 2>/dev/null", "cat", "cksum", "sleep 0.1",
			"stat -L -c %F /dev/stdin", "[ -t 0 ] || echo no terminal", "seq 40000", "ls /proc/self/fd",
		))
	}
	d.add("%s", d.oneOf("exit 0", "exit 0", "exit 3", "kill -9 $$"))
	d.script = strings.Join(d.lines, "\n") + "\n"
	return d.scenario
}

func TestADrawnReaderGetsAndLeavesWhatItDoesAlone(t *testing.T) {
	t.Parallel()
	var scenarios errgroup.Group
	scenarios.SetLimit(8)
	for seed := *firstSeed; seed < *firstSeed+*seeds/2; seed++ {
		scenarios.Go(func() error {
			t.Run(fmt.Sprint(seed), func(t *testing.T) { compare(t, drawReader(seed)) })
			return nil
		})
	}
	testenv.Must(t, scenarios.Wait())
}

// once is shell code that waits for a file, and removes it.
func once(name string) string {
	return fmt.Sprintf("until [ -e %[1]s ]; do sleep 0.02; done; rm %[1]s", name)
}

func output(s *sandbox.Sandbox, script string) string {
	s.T.Helper()
	return s.Shell(script).Wait().Want(0).Stdout
}

func TestALoopOverLinesLosesNoneToARun(t *testing.T) {
	s := parallel(t)
	// Each line comes while a run is there, which never reads it.
	got := output(s, `{ echo 0; for i in 1 2 3; do `+once("started")+`; echo $i; : >sent; done; } |
		while read -r line; do echo "got $line"; [ $line = 3 ] || "$CLAWGUEST" run -- sh -c ': >started; `+once("sent")+`'; done | cat`)
	equal(t, "the output", got, "got 0\ngot 1\ngot 2\ngot 3\n")
}

func TestAWriterLearnsThatAWatchedInputWasClosed(t *testing.T) {
	s := parallel(t)
	got := output(s, `{ `+once("started")+`; yes; : >broken; } | "$CLAWGUEST" run -- sh -c ': >started; read -r line; exec <&-; `+once("broken")+`; echo $line' | cat`)
	equal(t, "the output", got, "y\n")
}

func TestABackgroundJobReadsAWatchedInputAfterTheRun(t *testing.T) {
	s := parallel(t)
	output(s, `{ `+once("ended")+`; seq 100000; } | { "$CLAWGUEST" run -- sh -c 'exec 8<&0; { wc -l <&8 >count; } >/dev/null 2>&1 &'; : >ended; } | cat`)
	equal(t, "the count", s.AwaitFile("count", "\n"), "100000\n")
}
