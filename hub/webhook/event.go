package webhook

import (
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/receiver"
)

// The types of event.
const (
	failed    = "guest.failed"
	recovered = "guest.recovered"
	// stopped closes a failure whose agent was stopped instead of cured.
	stopped = "guest.stopped"
)

// event is a request's body. Its only text that is not the hub's own is the guest's
// id and its labels, which the operator chose.
type event struct {
	Version   int       `json:"version"`
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	// Text is the field that chat tools' incoming hooks show.
	Text string    `json:"text"`
	Data eventData `json:"data"`
}

type eventData struct {
	Guest string `json:"guest"`
	// Incident is the same in all the events of one incident.
	Incident string        `json:"incident,omitempty"`
	Status   report.Status `json:"status"`
	Terminal bool          `json:"terminal"`
	Class    report.Class  `json:"class,omitempty"`
	Reason   string        `json:"reason,omitempty"`
	// Source is the failure's.
	Source  string            `json:"source,omitempty"`
	Summary string            `json:"summary"`
	Labels  map[string]string `json:"labels,omitempty"`
	// URL shows the guest on the hub's page.
	URL string `json:"url,omitempty"`
	// Past means that the guest has moved on already.
	Past bool `json:"past,omitempty"`
}

// nextEvent returns the type of event to send about a status, if any, and a key for the alert that has then
// been sent. announced is the key from the last call. The key is empty while no incident is open.
func nextEvent(announced string, doc report.Document, incident receiver.Incident) (eventType, key string) {
	key = fmt.Sprint(incident.ID, " ", incident.Alerts)
	if incident.ID == "" && doc.Failure != nil {
		// An earlier release has queued this change, and each of its failures is news.
		key = fmt.Sprintf("%s %s %q %q", doc.Incarnation, doc.Status, doc.Failure.Class, doc.Failure.Subject)
	}
	switch {
	case doc.Failure != nil && key != announced:
		return failed, key
	case doc.Failure != nil, incident.Open, announced == "", doc.Status == report.StatusStarting:
		return "", announced
	case doc.Status == report.StatusStopped:
		return stopped, ""
	default:
		return recovered, ""
	}
}

func newEvent(eventType string, doc report.Document, summary string, page *url.URL, now time.Time) event {
	data := eventData{Guest: doc.ID, Status: doc.Status, Terminal: doc.Terminal, Summary: summary, Labels: doc.Labels}
	if doc.Failure != nil {
		data.Class = "unknown"
		if cause, known := catalog.Public(*doc.Failure); known {
			data.Class, data.Reason, data.Source = cause.Class, cause.Reason, doc.Failure.Source
		}
	}
	text := doc.ID + ": " + summary
	if page != nil {
		data.URL = strings.TrimSuffix(page.String(), "/") + "/#" + url.Values{"guest": {doc.ID}}.Encode()
		text += " " + data.URL
	}
	return event{Version: 1, Type: eventType, Timestamp: now.UTC(), Text: text, Data: data}
}
