package turns_test

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/report/catalog"
)

// command is the start and the end of a shell command.
func command(arguments, output uint32, exitCode int) []turns.Fact {
	result := turns.ToolSucceeded
	if exitCode != 0 {
		result = turns.ToolRanAndFailed
	}
	return []turns.Fact{turns.ToolStarted{Checksum: arguments}, turns.ToolFinished{Name: "exec", Result: result, Checksum: output, ExitCode: exitCode}}
}

func TestRepeatedCalls(t *testing.T) {
	sleep := []turns.Fact{turns.ToolStarted{Checksum: 9, Waits: true}, turns.ToolFinished{Name: "exec", Result: turns.ToolSucceeded}}
	only := func(result turns.ToolResult) func(uint32) []turns.Fact {
		return func(n uint32) []turns.Fact { return []turns.Fact{turns.ToolFinished{Result: result, Checksum: n}} }
	}
	for name, test := range map[string]struct {
		// round gives the facts of round n. Rounds are a second apart.
		round func(n uint32) []turns.Fact
		// loopsAt is the round that raises want.
		loopsAt uint32
		want    catalog.Cause
	}{
		"one command":         {func(uint32) []turns.Fact { return command(1, 1, 0) }, 20, catalog.TurnNoProgress},
		"one failing command": {func(uint32) []turns.Fact { return command(1, 1, 1) }, 5, catalog.TurnErrorLoop},
		"a cycle of two":      {func(uint32) []turns.Fact { return append(command(1, 1, 0), command(2, 2, 0)...) }, 20, catalog.TurnNoProgress},
		"refused pushes, spelled anew and with other commands in between": {
			func(n uint32) []turns.Fact { return append(command(100+n, n, 0), command(n, 1, 128)...) }, 5, catalog.TurnErrorLoop},
		"an hour of polling": {func(uint32) []turns.Fact { return append(command(1, 1, 8), sleep...) }, 3601, catalog.TurnNoProgress},
		"denied calls":       {only(turns.ToolDenied), 3, catalog.TurnDeniedLoop},
		"malformed calls":    {only(turns.ToolMalformed), 3, catalog.TurnMalformedLoop},

		"a test between edits":         {round: func(n uint32) []turns.Fact { return append(command(100+n, 0, 0), command(1, 1, 1)...) }},
		"a result that changes":        {round: func(n uint32) []turns.Fact { return command(1, n, 0) }},
		"searches that find nothing":   {round: func(n uint32) []turns.Fact { return command(n, 0, 1) }},
		"calls with unknown arguments": {round: func(uint32) []turns.Fact { return command(0, 1, 0) }},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			turn := f.start("a")
			for n := range cmp.Or(test.loopsAt, 100) {
				f.expect("")
				f.wait(time.Second)
				f.Observe(turn, f.now, test.round(n+1)...)
			}
			f.expect(strings.TrimPrefix(named(test.want), "/"))
		})
	}
}

func TestWhichCommandsWait(t *testing.T) {
	for command, want := range map[string]bool{
		"sleep 30; gh run view": true, "make status&&sleep 1": true, "gh pr checks --watch": true, "bash -c 'sleep 5'": true,
		"cat sleep.go": false, "git status": false, "": false,
	} {
		if turns.Waits(command) != want {
			t.Errorf("Waits(%q) is %v", command, !want)
		}
	}
}
