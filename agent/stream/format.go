package stream

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/internal/jsonscan"
	"github.com/clawguest/clawguest/report"
)

// format is a shape of JSON lines. The zero value is none that is known.
type format int

const (
	formatClaude format = iota + 1
	formatExec
	formatAppServer
)

// Output that shows no format within this much is that of a plain command.
const (
	maxOpeningLines = 100
	maxOpeningBytes = 1 << 20
)

// recognise returns the format that an event opens. An event from the middle of a
// stream counts only if the output is expected to be one.
func recognise(e *event, expected bool) format {
	switch {
	case e.kind == "system" && e.thread != "" && (e.subtype == "init" || strings.HasPrefix(e.subtype, "hook_")):
		return formatClaude
	case e.kind == "thread.started" && e.thread != "":
		return formatExec
	case e.thread != "" && (e.method == "thread/started" || e.method == "turn/started" || e.kind == "" && e.version != ""):
		return formatAppServer
	case !expected:
		return 0
	case e.kind == "system", e.kind == "assistant", e.kind == "result":
		return formatClaude
	case strings.HasPrefix(e.kind, "turn."):
		return formatExec
	case strings.HasPrefix(e.method, "turn/"):
		return formatAppServer
	default:
		return 0
	}
}

// gaveUp reports whether the output is that of a plain command.
func (k *tracker) gaveUp() bool {
	return k.format == 0 && !k.expected && (k.openingLines >= maxOpeningLines || k.openingBytes > maxOpeningBytes)
}

// readLine reads a line of stdout. One that is no event of the format is passed over.
func (k *tracker) readLine(l *line) {
	if k.gaveUp() || k.readDelta(l.start) {
		return
	}
	// Only the first lines are counted, so the count of a long stream cannot overflow.
	defer func() { k.openingLines = min(k.openingLines+1, maxOpeningLines) }()
	if !bytes.HasPrefix(bytes.TrimLeft(l.start, " \t\r"), []byte("{")) {
		k.readLog(l) // Stderr may be the same file.
		return
	}
	if k.scanner == nil {
		k.scanner = new(jsonscan.Scanner)
	}
	if !k.event.decode(k.scanner, l) {
		return
	}
	e := &k.event
	k.format = cmp.Or(k.format, recognise(e, k.expected))
	k.identify(e)
	switch k.format {
	case formatClaude:
		k.applyClaude(e)
	case formatExec:
		k.applyExec(e)
	case formatAppServer:
		k.applyAppServer(e)
	}
}

// readDelta reports whether a line is a piece of a reply, which only shows progress. Most
// lines of a stream are, so they are known by how they start, and cost no parsing.
func (k *tracker) readDelta(start []byte) bool {
	t := k.latest
	if k.open != 1 || !t.open {
		return false // It would take parsing to tell whose it is.
	}
	if rest, found := bytes.CutPrefix(start, []byte(`{"type":"stream_event","event":{`)); found && k.format == formatClaude {
		if !bytes.HasPrefix(rest, []byte(`"type":"ping"`)) {
			k.judge.UnstreamedReplies, t.progressed = false, true
		}
		return true
	}
	// One of these comes with each piece of the model's reasoning.
	if k.format == formatClaude && bytes.HasPrefix(start, []byte(`{"type":"system","subtype":"thinking_tokens"`)) {
		t.progressed = true
		return true
	}
	rest, found := bytes.CutPrefix(start, []byte(`{"method":"item/`))
	if end := bytes.IndexByte(rest, '"'); found && k.format == formatAppServer && end > 0 && bytes.HasSuffix(rest[:end], []byte("elta")) {
		t.progressed = true
		return true
	}
	return false
}

// noteProgress tells the judge of the deltas since it was last called, all at once.
func (k *tracker) noteProgress() {
	if t := k.latest; t != nil && t.progressed {
		if t.progressed = false; t.open {
			k.observe(t, turns.BytesReceived{})
		}
	}
}

// The names of the programs in a status.
const (
	claudeName = "claude-code"
	codexName  = "codex"
)

// identify reports the kind of agent when that is first known, and again if its name or version changes.
func (k *tracker) identify(e *event) {
	if k.format == 0 || k.described.AgentKind != "" && e.version == "" {
		return
	}
	run := report.Run{AgentKind: report.AgentKindStream, AgentVersion: releaseNumber(e.version)}
	switch {
	// Centaur's harness-server has the program's name in place of a version.
	case k.format == formatClaude && e.version != "", e.version == claudeName:
		run.AgentName = claudeName
	case k.format == formatExec, run.AgentVersion != "":
		run.AgentName = codexName
	}
	if run != k.described {
		k.described = run
		k.emit(report.Report{Kind: report.KindAgent, Run: &run})
	}
}

// releaseNumber returns the three numbers that a version starts with, or "". No other text of the agent's may reach a report.
func releaseNumber(version string) string {
	var major, minor, patch uint16
	if _, err := fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch); err != nil {
		return ""
	}
	return fmt.Sprintf("%d.%d.%d", major, minor, patch)
}
