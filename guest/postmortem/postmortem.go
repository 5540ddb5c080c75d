// Package postmortem keeps what led up to a failure. The part that is in a closed vocabulary goes
// in the failure's report. The ends of the agent's output and of the guest's log stay in the
// sandbox, unless they are sealed to the operator's keys.
package postmortem

import (
	"cmp"
	"strings"
	"time"

	"github.com/clawguest/clawguest/guest/guestlog"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/redact"
)

const (
	formatVersion = 1
	// The files in the state folder.
	latestName, historyName = "postmortem.json", "history.json"

	// With the rest of the text and the header for maxRecipients, these fit in a sealed post-mortem.
	maxOutputBytes, maxGuestLogBytes = 32 << 10, 6 << 10
)

// PostMortem is what `clawguest postmortem --json` prints. It holds task content.
type PostMortem struct {
	Version     int       `json:"v"`
	ID          string    `json:"id"`
	Incarnation string    `json:"incarnation"`
	TakenAt     time.Time `json:"taken_at"`
	// Failure is nil if nothing has failed.
	Failure    *report.Failure `json:"failure"`
	LimitBytes int64           `json:"limit_bytes,omitempty"`
	report.PostMortem
	// Output and GuestLog are the ends of the agent's output and of the guest's own log, masked.
	Output   string `json:"output"`
	GuestLog string `json:"guest_log"`
}

// Folder is a state folder, with what is needed to mask its post-mortems.
type Folder struct {
	Dir string
	// Secrets returns the secrets that are not in the environment.
	Secrets func() []string
}

// Latest serves a folder that has no running guest, and whose status is given. It returns the saved
// post-mortem, or else makes one from the saved history and the log.
func (f Folder) Latest(status report.Document) PostMortem {
	if saved := load[PostMortem](f.Dir, latestName); saved.isLatest(status) {
		return saved
	}
	var left record
	if status.Run != nil {
		left = load[record](f.Dir, historyName)
	}
	return f.take(status, cmp.Or(status.Failure, status.LastFailure), left, left.lastMeasured(), left.logTail())
}

// isLatest reports whether p is of this sandbox, and no later failure is active. An
// interrupted turn does not count, since it follows from the death that p explains.
func (p *PostMortem) isLatest(status report.Document) bool {
	if p.Failure == nil || p.Incarnation != status.Incarnation && (status.LastFailure == nil || !status.LastFailure.At.Equal(p.Failure.At)) {
		return false
	}
	active := status.Failure
	return active == nil || active.Class == report.TurnInterrupted || active.Class != report.GuestLost && !active.At.After(p.Failure.At)
}

// take makes a post-mortem. If the failure has no evidence of its own, the curve ends at end.
func (f Folder) take(status report.Document, failure *report.Failure, history record, end time.Time, output []byte) PostMortem {
	secrets := f.Secrets()
	masked := func(text []byte, limit int) string {
		return lastLines(strings.Trim(redact.Lines(string(text), secrets), "\n"), limit)
	}
	p := PostMortem{
		Version: formatVersion, ID: status.ID, Incarnation: status.Incarnation, TakenAt: time.Now().UTC(),
		Failure: failure, LimitBytes: history.LimitBytes, PostMortem: history.evidence(end),
		Output: masked(output, maxOutputBytes), GuestLog: masked(readTail(guestlog.Path(f.Dir), 0), maxGuestLogBytes),
	}
	if failure != nil && failure.Evidence.PostMortem != nil {
		p.PostMortem = *failure.Evidence.PostMortem
	}
	if p.Signatures == nil {
		p.Signatures = findSignatures(output)
	}
	return p
}

// lastLines returns the end of text in at most limit bytes, from the start of a line if one is there.
func lastLines(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	text = text[len(text)-limit:]
	if _, rest, found := strings.Cut(text, "\n"); found && rest != "" {
		return rest
	}
	return strings.ToValidUTF8(text, "")
}
