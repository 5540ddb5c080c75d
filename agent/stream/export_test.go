package stream

import (
	"fmt"
	"time"
)

const (
	MaxThreads      = maxThreads
	MaxReports      = maxReports
	MaxOpeningLines = maxOpeningLines
	MaxOpeningBytes = maxOpeningBytes
)

// CountThreads counts the threads that are kept, and those of them that have an open turn.
func (k *Tracker) CountThreads() (all, open int) {
	for id := range k.threads.byID {
		if k.threads.Open(id) != nil {
			open++
		}
	}
	return len(k.threads.byID), open
}

func (k *Tracker) TurnCount() int { return k.turnCount }

// DecoderType names the format that was recognised, or is empty.
func (k *Tracker) DecoderType() string {
	if !k.reader.recognised() {
		return ""
	}
	return fmt.Sprintf("%T", k.reader.chosen.decoder)
}

// Restart begins a new process, of which the command line promises nothing.
func (k *Tracker) Restart(now time.Time) { k.startProcess(false, now) }

// Checker returns what Watch calls each time that it wakes.
func (a *Agent) Checker() func(now time.Time) {
	return (&watcher{Agent: a}).check
}
