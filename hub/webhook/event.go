package webhook

import (
	"fmt"
	"time"

	"github.com/clawguest/clawguest/report"
)

// The types of event.
const (
	failed    = "guest.failed"
	recovered = "guest.recovered"
	// stopped closes a failure whose agent was stopped instead of cured.
	stopped = "guest.stopped"
)

// event is a request's body. Its only text that is not the hub's own is the guest's
// id, which the operator chose when making its token.
type event struct {
	Version   int       `json:"version"`
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	// Text is the field that chat tools' incoming hooks show.
	Text string    `json:"text"`
	Data eventData `json:"data"`
}

type eventData struct {
	Guest    string        `json:"guest"`
	Status   report.Status `json:"status"`
	Terminal bool          `json:"terminal"`
	Class    report.Class  `json:"class,omitempty"`
	Summary  string        `json:"summary"`
	// Past means that the guest has moved on already.
	Past bool `json:"past,omitempty"`
}

// nextEvent returns the type of event to send about doc, if any, and a key for the failure that has
// then been announced. announced is the key from the last call. The key is empty for a well guest.
func nextEvent(announced string, doc report.Document) (eventType, key string) {
	if doc.Failure != nil {
		key = fmt.Sprintf("%s %s %q %q", doc.Incarnation, doc.Status, doc.Failure.Class, doc.Failure.Subject)
		if key == announced {
			return "", announced
		}
		return failed, key
	}
	switch {
	case announced == "", doc.Status == report.StatusStarting:
		// A new run forgets its failures at once, but has not recovered until it is ready.
		return "", announced
	case doc.Status == report.StatusStopped:
		return stopped, ""
	default:
		return recovered, ""
	}
}

func newEvent(eventType string, doc report.Document, summary string, now time.Time) event {
	data := eventData{Guest: doc.ID, Status: doc.Status, Terminal: doc.Terminal, Summary: summary}
	if doc.Failure != nil {
		data.Class = "unknown"
		if _, known := doc.Failure.Class.Info(); known {
			data.Class = doc.Failure.Class
		}
	}
	return event{Version: 1, Type: eventType, Timestamp: now.UTC(), Text: doc.ID + ": " + summary, Data: data}
}
