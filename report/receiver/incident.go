package receiver

import (
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
)

// Incident is a guest's latest spell of trouble, from its first failure until it is well again. See [Options].Alert.
type Incident struct {
	// ID is empty if the guest has had none.
	ID string `json:"id,omitempty"`
	// Alerts counts the failures in it that were news. A repeat of a crash is none, and neither is what only follows from one.
	Alerts int `json:"alerts,omitempty"`
	// Open is false once the guest has stayed well for long enough, or has been stopped.
	Open bool `json:"open,omitempty"`
}

// CrashLoop describes an agent, or a sidecar, that has died more than once and has not stayed up since.
type CrashLoop struct {
	Crashes int       `json:"crashes"`
	Since   time.Time `json:"since"`
	// Failure is the latest crash.
	Failure report.Failure `json:"failure"`
	// SettlesAt is when the loop is over, if there is no further crash. It is the zero time while the agent is down.
	SettlesAt time.Time `json:"settles_at,omitzero"`
}

func crashLoopOf(rec *record.Record, doc report.Document) *CrashLoop {
	latest, crashes := rec.Loop(doc), rec.Incident.Crashes
	if latest == nil {
		return nil
	}
	return &CrashLoop{Crashes: crashes.Count, Since: crashes.First, Failure: *latest, SettlesAt: crashes.SettlesAt}
}
