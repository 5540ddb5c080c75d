package receiver

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver/cluster"
	"github.com/clawguest/clawguest/report/receiver/internal/ingest"
	"github.com/clawguest/clawguest/report/receiver/internal/outbox"
)

// Options configure a [Receiver]. It needs DB, and Authenticate or Authenticators.
type Options struct {
	// DB is a SQLite database in a file, which the hub may share: the receiver's
	// tables all start with "clawguest_". One receiver uses it at a time.
	DB *sql.DB
	// Authenticate says whether token is valid for the guest called id. It is asked
	// about every delivery. An error means that it cannot tell, and the guest tries again.
	Authenticate func(ctx context.Context, id, token string) (bool, error)
	// Authenticators take other kinds of token. They are asked in order, and Authenticate about a token that none of them knows.
	Authenticators []Authenticator
	// OnChange is called when a guest's status or its highest failure changes. Calls
	// come one at a time, in order for each guest, and hold up no guest. A guest's last change
	// may be announced again after the process has died. One that came and went while the
	// guest could not deliver is announced too, with [Change].Past set.
	OnChange func(Change)
	// Announce is OnChange for a callback that can fail. After an error it is given the
	// same change again, each second, and OnChange waits for it.
	Announce func(Change) error
	// Alert is Announce for a callback that tells people. It is also given the guest's incident, and is also
	// called when only that has changed. Something is worth telling when the [Incident] differs from the last.
	Alert func(Change, Incident) error
	// Logger is told of refusals and of trouble with the database. The default is [slog.Default].
	Logger *slog.Logger

	// OfflineAfter is the silence that makes a guest offline. The default is 15 s.
	OfflineAfter time.Duration
	// Grace is the time that guests have to return after [New]. The default is 30 s.
	Grace time.Duration
	// CommandTTL is how long a command waits to be delivered. The default is 30 s.
	CommandTTL time.Duration
	// OutcomeWait is how long after it is issued a command may lack an outcome
	// before it counts as unanswered. The default is 5 minutes.
	OutcomeWait time.Duration

	// Rate and Burst bound one guest's reports: Rate a second, after a first Burst.
	// The guest keeps the rest for later. The defaults are 50 and 1,000.
	Rate, Burst int
	// MaxFacts bounds the failures, warnings, checks, processes and capabilities in
	// one guest's status. The default is 1,000.
	MaxFacts int
	// MaxGuests bounds the living guests. Those that have ended do not count. The default is 50,000.
	MaxGuests int
	// KeepReports is how many of an incarnation's latest reports are kept, beside
	// those that its status rests on. The default is 2,000.
	KeepReports int
	// KeepFor is how long history, and a silent guest, is kept. The default is 30 days.
	KeepFor time.Duration
	// AttentionFor is how long a guest that has failed for good, or gone offline, needs
	// attention if nobody acknowledges that. The default is 24 hours.
	AttentionFor time.Duration
	// SettleAfter is how long an agent must stay up after a crash before its incident is over. After
	// several crashes it is twice the sum of this and the longest time between them. The default is 30 s.
	SettleAfter time.Duration
}

// Change tells of a guest's new status, or of a new highest failure.
type Change struct {
	// Was and WasClass are what was announced last. Was is empty for a new guest,
	// and WasClass if no failure was active.
	Was      report.Status
	WasClass report.Class
	Now      report.Document
	// Past means that the guest has moved on from Now, as from a failure that came and
	// went while the hub was away. Another change follows.
	Past bool
}

// complete checks the options, and fills in their defaults.
func (o *Options) complete() error {
	if o.DB == nil || o.Authenticate == nil && len(o.Authenticators) == 0 {
		return errors.New("a receiver needs Options.DB, and Options.Authenticate or Options.Authenticators")
	}
	if min(o.OfflineAfter, o.Grace, o.CommandTTL, o.OutcomeWait, o.KeepFor, o.AttentionFor, o.SettleAfter) < 0 || min(o.Rate, o.Burst, o.MaxFacts, o.MaxGuests, o.KeepReports) < 0 {
		return errors.New("a receiver's limits cannot be negative; leave one at zero for its default")
	}
	o.Logger = cmp.Or(o.Logger, slog.Default())
	o.OfflineAfter = cmp.Or(o.OfflineAfter, 15*time.Second)
	o.Grace = cmp.Or(o.Grace, 30*time.Second)
	o.CommandTTL = cmp.Or(o.CommandTTL, 30*time.Second)
	o.OutcomeWait = cmp.Or(o.OutcomeWait, 5*time.Minute)
	o.Rate = cmp.Or(o.Rate, 50)
	o.Burst = cmp.Or(o.Burst, 1000)
	o.MaxFacts = cmp.Or(o.MaxFacts, ingest.DefaultMaxFacts)
	o.MaxGuests = cmp.Or(o.MaxGuests, 50_000)
	o.KeepReports = cmp.Or(o.KeepReports, 2000)
	o.KeepFor = cmp.Or(o.KeepFor, 30*24*time.Hour)
	o.AttentionFor = cmp.Or(o.AttentionFor, 24*time.Hour)
	o.SettleAfter = cmp.Or(o.SettleAfter, 30*time.Second)
	return nil
}

func (o *Options) timing() cluster.Timing {
	tick := max(min(o.OfflineAfter/30, 500*time.Millisecond), time.Millisecond)
	return cluster.Timing{OfflineAfter: o.OfflineAfter, Grace: o.Grace, Tick: tick, Late: max(4*tick, 250*time.Millisecond)}
}

func (o *Options) limits() ingest.Limits {
	return ingest.Limits{
		OfflineAfter: o.OfflineAfter, CommandTTL: o.CommandTTL, OutcomeWait: o.OutcomeWait, KeepFor: o.KeepFor, AttentionFor: o.AttentionFor,
		SettleAfter: o.SettleAfter, Rate: o.Rate, Burst: o.Burst, MaxFacts: o.MaxFacts, MaxGuests: o.MaxGuests, KeepReports: o.KeepReports,
	}
}

// announce runs the callbacks.
func (o *Options) announce(next outbox.Change) error {
	change := Change{Was: next.Was, WasClass: next.WasClass, Now: next.Now, Past: next.Past}
	if o.Alert != nil {
		if err := o.Alert(change, Incident(next.Incident)); err != nil {
			return err
		}
	}
	if next.SameStatus {
		return nil
	}
	if o.Announce != nil {
		if err := o.Announce(change); err != nil {
			return err
		}
	}
	if o.OnChange != nil {
		o.OnChange(change)
	}
	return nil
}
