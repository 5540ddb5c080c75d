package hooks

// This file has what the hooks and the guest leave for each other, beside the note.

import (
	"os"
	"path/filepath"
	"time"
)

// ranFile is touched whenever the hook for a prompt runs.
const ranFile = "ran"

func markRun(stateDir string) error { return record{}.write(filepath.Join(stateDir, folder, ranFile)) }

// RanSince reports whether the hook for a prompt has run since that time.
func RanSince(stateDir string, since time.Time) bool {
	// A file's time may be a little behind the clock, or rounded down to a second.
	info, err := os.Stat(filepath.Join(stateDir, folder, ranFile))
	return err == nil && info.ModTime().After(since.Add(-time.Second))
}

// stallFile is in the state folder. It counts the stalled commands that were ended and could not
// be told so on their stderr, and has the notice about the last. The guard plugin reads it too.
const stallFile = "stall-kills.json"

// LeaveStallNotice has the hooks and the guard plugin add a notice to the result of the command that is running.
func LeaveStallNotice(stateDir, notice string) error {
	path := filepath.Join(stateDir, stallFile)
	last, _ := readRecord(path)
	return record{Note: notice, StallKills: last.StallKills + 1}.write(path)
}
