package acpclient

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/cli"
	"github.com/clawguest/clawguest/testenv/model"
)

// Scenario is one turn with a known outcome.
type Scenario struct {
	Name string
	// Want is the failure that the turn leaves, as in [cli.Scenario].
	Want string
	// WaitingOn is set for a turn that never ends, and says what its stall waits on.
	WaitingOn string
	Script    []model.Reply
	// Permission replaces the client's "allow".
	Permission string
	// Cancels says that the client cancels the turn once the model has its request, and Kills that the agent is then killed.
	Cancels, Kills bool
}

// Hang is a command that waits for ever, for a lock that it holds itself.
const Hang = "flock lock flock lock true"

// Scenarios lists those that can happen to a target.
func Scenarios(target Target) []Scenario {
	refused := func(status int) []model.Reply { return []model.Reply{model.RetrySoon(model.HTTPError(status))} }
	failing, done := model.Exec("ls /nowhere"), model.Text("Done.")
	// A command that fails again is no loop while other work comes between.
	healthy := []model.Reply{
		failing, model.Exec("echo 1"), failing, model.Exec("echo 2"), failing, model.Exec("echo 3"), failing, model.Exec("echo 4"), failing,
		model.Reasoning(0, 2, model.Slow(0, "API Error: 401 ", "is what ", "the log says.")),
	}
	all := []Scenario{
		{Name: "healthy", Script: healthy},
		{Name: "401", Want: "model_auth/refused", Script: refused(401)},
		{Name: "429", Want: "model_rate_limited", Script: refused(429)},
		{Name: "500", Want: "model_error/provider_error", Script: refused(500)},
		{Name: "overflow", Want: "context_overflow", Script: []model.Reply{model.ContextOverflow()}},
		{Name: "silent-model", Want: "turn_stalled", WaitingOn: report.WaitingOnModel, Script: []model.Reply{model.Silence()}},
		{Name: "hung-command", Want: "turn_stalled", WaitingOn: report.WaitingOnLock, Script: []model.Reply{model.Exec(Hang)}},
		{Name: "loop", Want: "tool_error_loop", Script: append(slices.Repeat([]model.Reply{failing}, 6), done)},
		{Name: "kill", Want: "killed", Kills: true, Script: []model.Reply{model.Silence()}},
		{Name: "cancelled", Cancels: true, Script: []model.Reply{model.Silence()}},
		{Name: "empty-reply", Want: "model_error/empty_reply", Script: []model.Reply{model.Empty()}},
	}
	// Codex is given full access, since its own sandbox may not start here. So it asks for no permission.
	if target.Program != cli.CodexACP {
		asking := []model.Reply{failing, done}
		all = append(all,
			Scenario{Name: "unanswered", Want: "turn_stalled/approval", WaitingOn: report.WaitingOnApproval, Permission: "ignore", Script: asking},
			Scenario{Name: "denied", Want: "turn_incomplete/denied", Permission: "reject", Script: asking})
	}
	return all
}

// Recordings has the transcripts of one target, by the scenario's name.
type Recordings map[string]string

func recordingsPath(t testing.TB, target Target) string {
	return filepath.Join(testenv.Root(t), "agent", "acp", "testdata", target.String()+".json.gz")
}

// LoadRecordings reads what [Recordings.Save] wrote.
func LoadRecordings(t testing.TB, target Target) (recordings Recordings) {
	t.Helper()
	data, err := os.ReadFile(recordingsPath(t, target))
	testenv.Must(t, err)
	reader, err := gzip.NewReader(bytes.NewReader(data))
	testenv.Must(t, err)
	testenv.Must(t, json.NewDecoder(reader).Decode(&recordings))
	return recordings
}

// Save adds to a target's recordings, and replaces those of the same scenarios.
func (r Recordings) Save(t testing.TB, target Target) {
	t.Helper()
	path := recordingsPath(t, target)
	if _, err := os.Stat(path); err == nil {
		earlier := LoadRecordings(t, target)
		maps.Copy(earlier, r)
		r = earlier
	}
	var data bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&data, gzip.BestCompression)
	testenv.Must(t, errors.Join(json.NewEncoder(writer).Encode(r), writer.Close()))
	testenv.Must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data.Bytes(), 0o644)))
}
