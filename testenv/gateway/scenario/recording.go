package scenario

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/gateway"
)

// A recording is JSON lines: a header, and then the events of one session.
const formatVersion = 1

type header struct {
	Version  int    `json:"version"`
	OpenClaw string `json:"openclaw"`
	IdleMS   int64  `json:"idle_ms"`
}

// Recording is what a gateway said of one session.
type Recording struct {
	Entries []Entry
	// Idle is the time from which the gateway listed the session as having no run.
	Idle time.Duration
}

// Entry is one recorded event.
type Entry struct {
	// MS is the time since the recording's first event.
	MS    int64           `json:"ms"`
	Frame json.RawMessage `json:"frame"`
}

// After is the entry's time as a duration.
func (e Entry) After() time.Duration { return time.Duration(e.MS) * time.Millisecond }

// Load reads a recording.
func Load(t testing.TB, path string) Recording {
	t.Helper()
	data, err := os.ReadFile(path)
	testenv.Must(t, err)
	decoder := json.NewDecoder(bytes.NewReader(data))
	var head header
	testenv.Must(t, decoder.Decode(&head))
	if head.Version != formatVersion {
		t.Fatalf("%s has format %d, and this test reads %d; record it again", path, head.Version, formatVersion)
	}
	recording := Recording{Idle: time.Duration(head.IdleMS) * time.Millisecond}
	for decoder.More() {
		var entry Entry
		testenv.Must(t, decoder.Decode(&entry))
		recording.Entries = append(recording.Entries, entry)
	}
	return recording
}

// Save writes the frames of a take's session to path, trimmed, and without this machine's names.
func (s *Stage) Save(t testing.TB, path string, take *Take, frames []gateway.Frame) {
	t.Helper()
	host, err := os.Hostname()
	testenv.Must(t, err)
	prefix := filepath.Dir(filepath.Dir(s.Release.Program))
	names := strings.NewReplacer(s.Dir, "/home/agent", prefix, "/usr/local", host, "sandbox")

	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	var first time.Time
	runs := map[string]bool{}
	for _, frame := range frames {
		var event struct {
			Type    string `json:"type"`
			Event   string `json:"event"`
			Payload object `json:"payload"`
		}
		if json.Unmarshal(frame.JSON, &event) != nil || redundant(event.Event, event.Payload) {
			continue
		}
		// 2026.5.20 names only the run in some events.
		run, _ := event.Payload["runId"].(string)
		if event.Payload["sessionKey"] != take.Session && !runs[run] {
			continue
		}
		runs[run] = run != ""
		if first.IsZero() {
			first = frame.At
			testenv.Must(t, encoder.Encode(header{formatVersion, s.Release.Version, take.Idle.Sub(first).Milliseconds()}))
		}
		maps.DeleteFunc(event.Payload, func(key string, _ any) bool { return !slices.Contains(keptFields, key) })
		trim(event.Payload, names)
		data, err := json.Marshal(event)
		testenv.Must(t, err)
		testenv.Must(t, encoder.Encode(Entry{frame.At.Sub(first).Milliseconds(), data}))
	}
	testenv.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	testenv.Must(t, os.WriteFile(path, out.Bytes(), 0o644))
}

// keptFields leaves out the session's row, which most events repeat.
var keptFields = []string{
	"sessionKey", "runId", "stream", "data", "message", "state", "stopReason", "errorMessage", "errorKind",
	"reason", "phase", "isHeartbeat", "messageSeq",
}

// bulkyFields are bookkeeping, at any depth.
var bulkyFields = []string{"usage", "__openclaw", "terminalReceipt", "partialArgs", "timestamp", "startedAt", "endedAt"}

// redundant reports whether an event only announces another one.
func redundant(event string, payload object) bool {
	return event == "sessions.changed" && payload["phase"] != nil
}

func trim(value any, names *strings.Replacer) any {
	const maxRunes = 300
	switch value := value.(type) {
	case string:
		runes := []rune(names.Replace(value))
		return string(runes[:min(len(runes), maxRunes)])
	case []any:
		for i, item := range value {
			value[i] = trim(item, names)
		}
	case object:
		for key, item := range value {
			if value[key] = trim(item, names); slices.Contains(bulkyFields, key) {
				delete(value, key)
			}
		}
	}
	return value
}
