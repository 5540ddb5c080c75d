package hooks

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/clawguest/clawguest/internal/atomicfile"
	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/jsonscan"
	"github.com/clawguest/clawguest/policy"
	"github.com/clawguest/clawguest/report/catalog"
)

// The events that have a hook. Both programs use these names.
const (
	promptEvent      = "UserPromptSubmit"
	sessionEvent     = "SessionStart"
	toolEvent        = "PostToolUse"
	toolFailureEvent = "PostToolUseFailure"
)

const (
	// folder, in the state folder, holds noteFile and a file for each session.
	folder   = "hooks"
	noteFile = "note.json"
	// formatVersion is that of both kinds of file.
	formatVersion = 1
	// sessionLifetime is how long the file of an unused session is kept.
	sessionLifetime = 7 * 24 * time.Hour
)

// record is the content of the note's file, and of a session's.
type record struct {
	Version int `json:"version"`
	// Note is the text to give, or that the session was last given.
	Note string `json:"note"`
	// OOMKills is the count when the session's hook last ran.
	OOMKills int64 `json:"oom_kills,omitempty"`
}

func readRecord(path string) (r record, found bool) {
	data, err := os.ReadFile(path)
	if err != nil || json.Unmarshal(data, &r) != nil || r.Version != formatVersion {
		return record{}, false
	}
	return r, true
}

func (r record) write(path string) error {
	r.Version = formatVersion
	data, _ := json.Marshal(r)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(path, append(data, '\n'), 0o600)
}

// WriteNote leaves the text that the hooks give the model, and deletes the files of old sessions.
func WriteNote(stateDir, note string) error {
	dir := filepath.Join(stateDir, folder)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > sessionLifetime {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
	return record{Note: note}.write(filepath.Join(dir, noteFile))
}

// Run is the hook. It reads a program's event from stdin, and prints what the model should be told, if anything.
func Run(stateDir string, stdin io.Reader, stdout io.Writer) error {
	var event, sessionID string
	// An event holds a command's whole output, and memory has perhaps just run out.
	s := new(jsonscan.Scanner)
	s.Reset(stdin)
	s.Object(func(key []byte) {
		switch string(key) {
		case "hook_event_name":
			event = s.Text(64)
		case "session_id":
			sessionID = s.Text(256)
		default:
			s.Skip()
		}
	})
	if err := s.Finish(); err != nil {
		return fmt.Errorf("cannot read the hook's event: %w", err)
	}

	path := filepath.Join(stateDir, folder, fmt.Sprintf("session-%.8x.json", sha256.Sum256([]byte(sessionID))))
	before, known := readRecord(path)
	kernelKills, _ := cgroup.Self().OOMKills()
	now := record{Version: formatVersion, Note: before.Note, OOMKills: kernelKills + cgroup.GuardKills(stateDir)}
	var text string
	switch event {
	case promptEvent, sessionEvent:
		// What a hook says stays in the history, so the note is repeated only if it has changed or been compacted away.
		if now.Note = currentNote(stateDir); now.Note != before.Note || event == sessionEvent {
			text = now.Note
		}
	case toolEvent, toolFailureEvent:
		if known && now.OOMKills > before.OOMKills {
			text = memoryNotice()
		}
	}
	var err error
	if text != "" {
		err = json.NewEncoder(stdout).Encode(map[string]any{"hookSpecificOutput": map[string]string{"hookEventName": event, "additionalContext": text}})
	}
	if now != before {
		err = errors.Join(err, now.write(path))
	}
	return err
}

// currentNote is the guest's note. Where no guest has left one, it tells only of the limits.
func currentNote(stateDir string) string {
	if r, found := readRecord(filepath.Join(stateDir, folder, noteFile)); found {
		return r.Note
	}
	return policy.MeasureSandbox(nil).Note()
}

// memoryNotice has the words of the guard plugin's.
func memoryNotice() string {
	var limit string
	if memory, _ := cgroup.Self().Memory(); memory.Limit > 0 {
		limit = "The sandbox's memory limit is " + catalog.Bytes(memory.Limit) + ", for all processes together. "
	}
	return "[clawguest] A process was killed for lack of memory while this command ran, so its output may be incomplete. " + limit +
		"Do not repeat the command unchanged: use fewer parallel jobs, or work on less at a time."
}
