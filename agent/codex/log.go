package codex

import (
	"bytes"
	"hash/crc32"
	"regexp"
	"strings"

	"github.com/clawguest/clawguest/agent/stream"
	"github.com/clawguest/clawguest/agent/turns"
)

// router is the part of Codex that logs the tool calls that it refuses.
const router = "codex_core::tools::router"

var (
	routerError = regexp.MustCompile(`^\d{4}-\S+ +ERROR (?:\S+ )?` + router + `: error=(.*)`)
	colour      = regexp.MustCompile("\x1b\\[[0-9;]*m")
)

// ReadLog finds the calls that Codex refused to run, most of which no event shows.
func (d *decoder) ReadLog(start []byte) {
	if !bytes.Contains(start, []byte(router)) {
		return
	}
	match := routerError.FindSubmatch(colour.ReplaceAll(start, nil))
	if match == nil {
		return
	}
	switch message := string(match[1]); {
	case strings.HasPrefix(message, "failed to parse function arguments"), strings.HasPrefix(message, "unsupported call"):
		d.refusals = append(d.refusals, turns.ToolFinished{Result: turns.ToolMalformed})
	case strings.HasPrefix(message, "approval policy is"), strings.Contains(message, "Rejected("), strings.HasPrefix(message, "patch rejected"):
		d.refusals = append(d.refusals, turns.ToolFinished{Result: turns.ToolDenied, Checksum: crc32.ChecksumIEEE(match[1])})
	}
	d.applyRefusals()
}

// applyRefusals gives the latest turn its refused calls. Stderr can overtake stdout, so they may have to wait for the first turn.
func (d *decoder) applyRefusals() {
	t := d.threads.Latest()
	if t == nil {
		d.refusals = d.refusals[:min(len(d.refusals), stream.MaxItems)]
		return
	}
	for _, call := range d.refusals {
		if call.Result == turns.ToolDenied {
			call.Result = countDenial(t, &stateOf(t).deniedInLog)
		}
		t.FinishTool(call)
	}
	d.refusals = nil
}
