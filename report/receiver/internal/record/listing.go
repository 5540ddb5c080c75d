package record

import (
	"strings"

	"github.com/clawguest/clawguest/report"
)

// Tier orders the fleet. It is stored, so the numbers are fixed.
type Tier int

// The tiers, in the order in which they are listed.
const (
	// TierAttention has a failure that nobody has acknowledged.
	TierAttention Tier = iota + 1
	// TierAcknowledged lives with a failure that somebody has acknowledged.
	TierAcknowledged
	TierStarting
	TierRunning
	TierIdle
	// TierEnded has ended or gone offline, and needs nothing.
	TierEnded
)

// Died is shown in place of the status "stopped" for a guest that has stopped with a failure.
const Died = "died"

// Group is what guests are counted by. The store keeps a count of each, so that a view of the fleet need not count.
type Group struct {
	Tier   Tier          `json:"tier"`
	Status report.Status `json:"status"`
	Class  string        `json:"class,omitempty"`
	Reason string        `json:"reason,omitempty"`
}

// ShownAs returns the group's status, or [Died].
func (g Group) ShownAs() string {
	if g.Status == report.StatusStopped && g.Class != "" {
		return Died
	}
	return string(g.Status)
}

// Listing is the part of a record that has columns of its own, for queries across guests.
type Listing struct {
	Group
	// Since orders a tier, the highest first. Like Due, it is in milliseconds.
	Since int64 `json:"since,omitempty"`
	// Words is the text that a search matches.
	Words string `json:"words"`
	// Labels has the result of [JoinLabels].
	Labels string `json:"labels,omitempty"`
	// Due is when time alone will next change the record, or 0.
	Due int64 `json:"due,omitempty"`
}

// SearchWords returns a guest's id and status, and the class, reason, subject and evidence of each failure.
// Sentences are left out, because that of a plain kill says "not for lack of memory".
func SearchWords(doc report.Document) string {
	const maxBytes = 512
	words := []string{doc.ID, string(doc.Status)}
	if doc.Status == report.StatusStopped && doc.Failure != nil {
		words = append(words, Died)
	}
	if doc.Status == report.StatusRunning && doc.Run != nil && doc.Run.Unprompted {
		words = append(words, "no prompt yet")
	}
	for _, f := range doc.Conditions {
		words = append(words, Label(f.Class), Label(f.Reason))
		if f.Subject != report.Agent {
			words = append(words, Label(f.Subject))
		}
		words = append(words, evidenceWords(f)...)
		if IsAboutMemory(f.Class) {
			words = append(words, "memory")
		}
	}
	return Printable(Normalize(strings.Join(words, " ")), maxBytes)
}

// Normalize prepares text for searching, so that "Model timeout" matches "model_timeout".
func Normalize(text string) string { return strings.ReplaceAll(strings.ToLower(text), "_", " ") }
