//go:build real

package bench_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/testenv/acpclient"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// BenchmarkACP passes 100 MiB of recorded turns from an agent to its client, and as much of prompts the other way.
// The writer gives a line at a time, as real ones do, or is cat, which is as fast as a pipe can be.
func BenchmarkACP(b *testing.B) {
	const size = 100 << 20
	s := sandbox.New(b)
	var requests, opening, turn, ending strings.Builder
	for line := range strings.Lines(acpclient.LoadRecordings(b, acpclient.LiveInCI()[0])["healthy"]) {
		switch text := line[2:]; {
		case line[0] == '>':
			requests.WriteString(text)
		case !strings.Contains(requests.String(), "session/prompt"):
			opening.WriteString(text)
		case strings.Contains(text, `"stopReason"`):
			ending.WriteString(text)
		case strings.Contains(text, "_chunk"):
			// The scripted model sends a reply in a few pieces, and a real one in hundreds.
			turn.WriteString(strings.Repeat(text, 100))
		default:
			turn.WriteString(text)
		}
	}
	s.Write("requests", requests.String())
	s.Write("answers", opening.String()+strings.Repeat(turn.String(), size/turn.Len())+ending.String())
	var prompts strings.Builder
	prompts.WriteString(strings.SplitAfter(requests.String(), "\n")[0])
	for id := 1; prompts.Len() < size; id++ {
		fmt.Fprintf(&prompts, `{"jsonrpc":"2.0","id":%d,"method":"session/prompt","params":{"sessionId":"s","prompt":[{"type":"text","text":"%s"}]}}`+"\n",
			id, strings.Repeat("Some words. ", 2000))
	}
	s.Write("prompts", prompts.String())

	for writer, command := range map[string]string{"lines": "grep --line-buffered ^ ", "cat": "cat "} {
		for direction, pipeline := range map[string]string{
			"output": "cat requests | %s sh -c 'cat >/dev/null; " + command + "answers'",
			"input":  command + "prompts | %s wc -c",
		} {
			run := func(guest string) func() {
				return func() { s.Shell(fmt.Sprintf(pipeline, guest) + " | cat >/dev/null").Wait().Want(0) }
			}
			b.Run(direction+"-"+writer, func(b *testing.B) {
				race(b, 7, map[string]func(){
					"plain-pipe": run(""),
					"relayed":    run(`"$CLAWGUEST" run --kind command --`),
					"judged":     run(`"$CLAWGUEST" run --`),
				})
			})
		}
	}
}
