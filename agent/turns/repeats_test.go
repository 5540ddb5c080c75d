package turns_test

import (
	"cmp"
	"slices"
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

// call is the start and the end of a call with that result.
func call(arguments uint32, result turns.ToolResult) []turns.Fact {
	return []turns.Fact{turns.ToolStarted{Checksum: arguments}, turns.ToolFinished{Name: "read", Result: result}}
}

func TestProgressClearsALoopAndAnotherIsFound(t *testing.T) {
	f := newFixture(t)
	turn := f.start("a")
	for n := range uint32(2) {
		f.Observe(turn, f.now, slices.Repeat(command(1, 1, 1), 5)...)
		f.Observe(turn, f.now, command(2, n, 1)...)
		f.expect(named(catalog.TurnErrorLoop))
		f.Observe(turn, f.now, command(3, n, 0)...)
		f.expect("")
	}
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
			func(n uint32) []turns.Fact {
				return append(command(100+n, n, 0), turns.ToolStarted{Checksum: n, Pushes: true}, command(n, 1, 128)[1])
			}, 5, catalog.TurnErrorLoop},
		"an hour of polling":                             {func(uint32) []turns.Fact { return append(command(1, 1, 8), sleep...) }, 3601, catalog.TurnNoProgress},
		"one denied call":                                {func(uint32) []turns.Fact { return call(1, turns.ToolDenied) }, 3, catalog.TurnDeniedLoop},
		"nothing but denied calls":                       {only(turns.ToolDenied), 5, catalog.TurnDeniedLoop},
		"one missing file":                               {func(uint32) []turns.Fact { return call(1, turns.ToolFailed) }, 3, catalog.TurnErrorLoop},
		"commands that the agent's sandbox cannot start": {only(turns.ToolSandboxFailed), 3, catalog.TurnSandboxFailed},
		"malformed calls":                                {only(turns.ToolMalformed), 3, catalog.TurnMalformedLoop},

		"a test between edits":                {round: func(n uint32) []turns.Fact { return append(command(100+n, 0, 0), command(1, 1, 1)...) }},
		"different missing files":             {round: func(n uint32) []turns.Fact { return call(n, turns.ToolFailed) }},
		"git in plain directories":            {round: func(n uint32) []turns.Fact { return command(n, 1, 128) }},
		"one missing file, with work between": {round: func(n uint32) []turns.Fact { return append(command(100+n, 0, 0), call(1, turns.ToolFailed)...) }},
		"one denied call, with work between":  {round: func(n uint32) []turns.Fact { return append(command(100+n, 0, 0), call(1, turns.ToolDenied)...) }},
		"malformed calls, with work between":  {round: func(n uint32) []turns.Fact { return append(command(100+n, 0, 0), call(1, turns.ToolMalformed)...) }},
		"a command that fails now and then":   {round: func(uint32) []turns.Fact { return append(command(1, 1, 1), command(1, 2, 0)...) }},
		"a result that changes":               {round: func(n uint32) []turns.Fact { return command(1, n, 0) }},
		"searches that find nothing":          {round: func(n uint32) []turns.Fact { return command(n, 0, 1) }},
		"calls with unknown arguments":        {round: func(uint32) []turns.Fact { return command(0, 1, 0) }},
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
