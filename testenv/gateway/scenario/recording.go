package scenario

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/agent/openclaw/callfeed"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/gateway"
)

// A file of recordings is compressed JSON lines: a header, and then one line for each scenario.
const formatVersion = 2

type header struct {
	Version int `json:"version"`
}

// Recording is what a gateway and its guard plugin said of one session. Its times are
// in milliseconds since its first entry.
type Recording struct {
	Scenario string `json:"scenario"`
	// IdleMS is the time from which the gateway listed the session as having no run.
	IdleMS int64 `json:"idle_ms"`
	// ApprovalMS, unless 0, is the time from which it waited for an approval.
	ApprovalMS int64   `json:"approval_ms,omitempty"`
	Entries    []Entry `json:"entries"`
}

// Entry is one of the gateway's events, or one of the plugin's records.
type Entry struct {
	MS    int64            `json:"ms"`
	Frame json.RawMessage  `json:"frame,omitempty"`
	Calls *callfeed.Record `json:"calls,omitempty"`
}

// Load reads a file of recordings.
func Load(t testing.TB, path string) (recordings []Recording) {
	t.Helper()
	file, err := os.Open(path)
	testenv.Must(t, err)
	defer file.Close()
	text, err := gzip.NewReader(file)
	testenv.Must(t, err)
	decoder := json.NewDecoder(text)
	var head header
	testenv.Must(t, decoder.Decode(&head))
	if head.Version != formatVersion {
		t.Fatalf("%s has format %d, and this test reads %d; record it again", path, head.Version, formatVersion)
	}
	for decoder.More() {
		var recording Recording
		testenv.Must(t, decoder.Decode(&recording))
		recordings = append(recordings, recording)
	}
	return recordings
}

// Save adds recordings to a file, where they replace those of the same scenarios.
func Save(t testing.TB, path string, recordings []Recording) {
	t.Helper()
	if _, err := os.Stat(path); err == nil {
		recordings = append(slices.Clone(recordings), Load(t, path)...)
	}
	var out bytes.Buffer
	text, err := gzip.NewWriterLevel(&out, gzip.BestCompression)
	testenv.Must(t, err)
	encoder := json.NewEncoder(text)
	testenv.Must(t, encoder.Encode(header{formatVersion}))
	for _, scenario := range All() {
		if i := slices.IndexFunc(recordings, func(r Recording) bool { return r.Scenario == scenario.Name }); i >= 0 {
			testenv.Must(t, encoder.Encode(recordings[i]))
		}
	}
	testenv.Must(t, text.Close())
	testenv.Must(t, os.WriteFile(path, out.Bytes(), 0o644))
}

// Record picks out the frames and records of a take's session, trimmed, and without this machine's names.
func (s *Stage) Record(t testing.TB, take *Take, frames []gateway.Frame, records []callfeed.Record) Recording {
	t.Helper()
	host, err := os.Hostname()
	testenv.Must(t, err)
	names := strings.NewReplacer(s.Dir, "/home/agent", s.prefix, "/usr/local", host, "sandbox")

	recording := Recording{Scenario: take.Name}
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
		// An observer is not sent this event, but can ask the plugin for what it tells.
		if request, _ := event.Payload["request"].(object); event.Event == "exec.approval.requested" && request["sessionKey"] == take.Session {
			recording.ApprovalMS = frame.At.Sub(first).Milliseconds()
		}
		// 2026.5.20 names only the run in some events.
		run, _ := event.Payload["runId"].(string)
		if event.Payload["sessionKey"] != take.Session && !runs[run] {
			continue
		}
		runs[run], first = run != "", cmp.Or(first, frame.At)
		maps.DeleteFunc(event.Payload, func(key string, _ any) bool { return !slices.Contains(keptFields, key) })
		trim(event.Payload, names)
		data, err := json.Marshal(event)
		testenv.Must(t, err)
		recording.Entries = append(recording.Entries, Entry{MS: frame.At.Sub(first).Milliseconds(), Frame: data})
	}
	for _, record := range records {
		if record.Session == callfeed.Digest(take.Session) {
			ms := record.AtMS - first.UnixMilli()
			record.AtMS = 0
			recording.Entries = append(recording.Entries, Entry{MS: ms, Calls: &record})
		}
	}
	slices.SortStableFunc(recording.Entries, func(a, b Entry) int { return cmp.Compare(a.MS, b.MS) })
	recording.IdleMS = take.Idle.Sub(first).Milliseconds()
	return recording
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
			value[key] = trim(item, names)
			if slices.Contains(bulkyFields, key) {
				delete(value, key)
			}
		}
	}
	return value
}
