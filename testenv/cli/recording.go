package cli

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/testenv"
)

// Recording is what a program printed in one scenario.
type Recording struct {
	Stdout string `json:"stdout"`
	// Stderr has only the lines of Codex's log about tool calls.
	Stderr string `json:"stderr,omitempty"`
}

// Recordings are those of one release in one form, by the scenario's name.
type Recordings map[string]Recording

func recordingsPath(t testing.TB, release Release, form Form) string {
	return filepath.Join(testenv.Root(t), "agent", release.Program, "testdata", release.String()+"-"+form.Name+".json.gz")
}

// Record returns what the session has printed, without this machine's paths.
func (s *Session) Record() Recording {
	var stderr strings.Builder
	for line := range strings.Lines(s.Run.Output()) {
		if strings.Contains(line, "codex_core::tools::router") {
			stderr.WriteString(line)
		}
	}
	cache, err := testenv.CacheDir()
	testenv.Must(s.T, err)
	anywhere := strings.NewReplacer(s.Dir, "/home/agent", filepath.Base(s.Dir), "agent", cache, "/opt")
	return Recording{anywhere.Replace(s.Output()), anywhere.Replace(stderr.String())}
}

// LoadRecordings reads what [Recordings.Save] wrote.
func LoadRecordings(t testing.TB, release Release, form Form) (recordings Recordings) {
	t.Helper()
	data, err := os.ReadFile(recordingsPath(t, release, form))
	testenv.Must(t, err)
	reader, err := gzip.NewReader(bytes.NewReader(data))
	testenv.Must(t, err)
	testenv.Must(t, json.NewDecoder(reader).Decode(&recordings))
	return recordings
}

// Save adds to the recordings of a release in a form, and replaces those of the same scenarios.
func (r Recordings) Save(t testing.TB, release Release, form Form) {
	t.Helper()
	path := recordingsPath(t, release, form)
	if _, err := os.Stat(path); err == nil {
		earlier := LoadRecordings(t, release, form)
		maps.Copy(earlier, r)
		r = earlier
	}
	var data bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&data, gzip.BestCompression)
	testenv.Must(t, errors.Join(json.NewEncoder(writer).Encode(r), writer.Close()))
	testenv.Must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data.Bytes(), 0o644)))
}
