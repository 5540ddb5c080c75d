package codex

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/testenv"
)

const compacted = `{"timestamp":"2026-01-02T00:00:00.000Z","ordinal":3,"type":"compacted","payload":{"message":"`

var turnBegan = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// newSessionFile returns a reader of a session's file, and a function that writes the file.
func newSessionFile(t *testing.T) (*sessionFile, func(text string)) {
	const thread = "01a2cfa0-d120-7ce2-9774-f9f7c3f81776"
	home := filepath.Join(t.TempDir(), "a [home]")
	t.Setenv("CODEX_HOME", home)
	path := filepath.Join(home, "sessions/2026/01/01/rollout-2026-01-01T00-00-00-"+thread+".jsonl")
	testenv.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	return &sessionFile{thread: thread}, func(text string) { testenv.Must(t, os.WriteFile(path, []byte(text), 0o600)) }
}

func TestEachCompactionOfTheTurnIsReadOnce(t *testing.T) {
	file, write := newSessionFile(t)
	text := ""
	for _, step := range []struct {
		name, more string
		want       int
	}{
		{"one from an earlier turn", strings.Replace(compacted, "2026", "2025", 1) + "\"}}\n", 0},
		{"one that is quoted", `{"timestamp":"2026-01-02T00:00:00Z","type":"response_item","payload":{"type":"compacted"}}` + "\n", 0},
		{"a long line that is not whole yet", compacted + strings.Repeat("x", 1<<20), 0},
		{"its end", "\"}}\n", 1},
		{"nothing new", "", 0},
	} {
		text += step.more
		write(text)
		if got := len(file.readCompactions(turnBegan)); got != step.want {
			t.Errorf("%s gives %d compactions, want %d", step.name, got, step.want)
		}
	}
}

// FuzzSessionFile checks that it does not matter how much of a file had been written when it was first read.
func FuzzSessionFile(f *testing.F) {
	f.Add(strings.Repeat(compacted+"\"}}\n", 3), uint16(120))
	f.Fuzz(func(t *testing.T, text string, cut uint16) {
		file, write := newSessionFile(t)
		write(text[:min(int(cut), len(text))])
		inParts := len(file.readCompactions(turnBegan))
		write(text)
		inParts += len(file.readCompactions(turnBegan))
		if whole := len((&sessionFile{thread: file.thread}).readCompactions(turnBegan)); whole != inParts {
			t.Errorf("whole it has %d compactions, and in parts %d", whole, inParts)
		}
	})
}
