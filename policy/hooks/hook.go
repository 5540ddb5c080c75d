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

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/jsonscan"
	"github.com/clawguest/clawguest/internal/statefile"
	"github.com/clawguest/clawguest/policy"
	"github.com/clawguest/clawguest/report/catalog"
)

// The events that have a hook. Both programs use these names.
const (
	promptEvent      = "UserPromptSubmit"
	sessionEvent     = "SessionStart"
	toolStartEvent   = "PreToolUse"
	toolEvent        = "PostToolUse"
	toolFailureEvent = "PostToolUseFailure"
)

const (
	// folder, in the state folder, holds noteFile and a file for each session and each running command.
	folder   = "hooks"
	noteFile = "note.json"
	// formatVersion is that of all these files.
	formatVersion = 1
	// sessionLifetime is how long the file of an unused session is kept.
	sessionLifetime = 7 * 24 * time.Hour
)

// record is the content of the note's file, of a session's and of a command's.
type record struct {
	Version int `json:"version"`
	// Note is the text to give, or that the session was last given.
	Note string `json:"note"`
	// OOMKills is the count when the session's hook last ran, or when the command began.
	OOMKills int64 `json:"oom_kills,omitempty"`
	// StallKills is the same for the count in stallFile.
	StallKills int64 `json:"stall_kills,omitempty"`
}

func readRecord(path string) (r record, found bool) {
	r, _ = statefile.Load[record](path, formatVersion)
	return r, r.Version == formatVersion
}

func (r record) write(path string) error {
	r.Version = formatVersion
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return statefile.Save(path, r)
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
	var event, sessionID, callID string
	// An event holds a command's whole output, and memory has perhaps just run out.
	s := new(jsonscan.Scanner)
	s.Reset(stdin)
	s.Object(func(key []byte) {
		switch string(key) {
		case "hook_event_name":
			event = s.Text(64)
		case "session_id":
			sessionID = s.Text(256)
		case "tool_use_id":
			callID = s.Text(256)
		default:
			s.Skip()
		}
	})
	if err := s.Finish(); err != nil {
		return fmt.Errorf("cannot read the hook's event: %w", err)
	}

	path := filepath.Join(stateDir, folder, fmt.Sprintf("session-%.8x.json", sha256.Sum256([]byte(sessionID))))
	callPath := filepath.Join(stateDir, folder, fmt.Sprintf("call-%.8x.json", sha256.Sum256([]byte(sessionID+"\x00"+callID))))
	before, known := readRecord(path)
	kernelKills, _ := cgroup.Self().OOMKills()
	stalls, _ := readRecord(filepath.Join(stateDir, stallFile))
	now := record{Version: formatVersion, Note: before.Note, OOMKills: kernelKills + cgroup.GuardKills(stateDir), StallKills: stalls.StallKills}
	var text string
	var err error
	switch event {
	case promptEvent, sessionEvent:
		err = markRun(stateDir)
		// What a hook says stays in the history, so the note is repeated only if it has changed or been compacted away.
		now.Note = currentNote(stateDir)
		if now.Note != before.Note || event == sessionEvent {
			text = now.Note
		}
	case toolStartEvent:
		// Commands may run side by side, so each has its own file.
		return record{OOMKills: now.OOMKills, StallKills: now.StallKills}.write(callPath)
	case toolEvent, toolFailureEvent:
		start, startKnown := readRecord(callPath)
		_ = os.Remove(callPath) // If it stays, WriteNote deletes it in time.
		switch {
		case startKnown && now.StallKills > start.StallKills, !startKnown && known && now.StallKills > before.StallKills:
			text = stalls.Note
		case startKnown && now.OOMKills > start.OOMKills:
			text = memoryNotice(killedDuringCommand)
		case !startKnown && known && now.OOMKills > before.OOMKills:
			text = memoryNotice(killedAtUnknownTime)
		}
	}
	if text != "" {
		answer := map[string]any{"hookSpecificOutput": map[string]string{"hookEventName": event, "additionalContext": text}}
		err = errors.Join(err, json.NewEncoder(stdout).Encode(answer))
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

// Each notice is a format, whose argument is a sentence on the limit.
const (
	// killedDuringCommand has the words of the guard plugin's notice.
	killedDuringCommand = "[clawguest] A process was killed for lack of memory while this command ran, so its output may be incomplete. %s" +
		"Do not repeat the command unchanged: use fewer parallel jobs, or work on less at a time."
	// killedAtUnknownTime is for a command whose start no hook saw.
	killedAtUnknownTime = "[clawguest] A process was killed for lack of memory while this command ran, or else before it began. %s" +
		"If this command's output is incomplete, use fewer parallel jobs, or work on less at a time."
)

func memoryNotice(format string) string {
	var limit string
	if memory, _ := cgroup.Self().Memory(); memory.Limit > 0 {
		limit = "The sandbox's memory limit is " + catalog.Bytes(memory.Limit) + ", for all processes together. "
	}
	return fmt.Sprintf(format, limit)
}
