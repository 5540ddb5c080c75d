// Package record defines what a receiver stores about one guest, and the rules that need nothing else.
// It does no I/O. The JSON names are a stored format, and never change.
package record

import (
	"slices"
	"time"

	"github.com/clawguest/clawguest/report"
)

// Record is a guest's row in the database, together with the reports that its status rests on.
// A stored Record is never modified: an edit works on a [Record.Clone].
type Record struct {
	ID string `json:"-"`
	// Version rises with each write, and is 0 for a guest that is not stored.
	Version int64 `json:"-"`
	// Essential has the owner's reports that Fold rests on.
	Essential []report.Report `json:"-"`
	Fold      *report.Fold    `json:"-"`

	// Sandboxes ends with the owner of the id, which has had it since OwnedSince.
	Sandboxes  []Sandbox `json:"sandboxes"`
	OwnedSince time.Time `json:"held_since,omitzero"`
	// Successor names a sandbox that gets the id if the owner's run sends no more heartbeats.
	Successor string `json:"successor,omitempty"`

	// Connected means that the owner's run sends heartbeats, and has not been found silent.
	// Runner names that run, and HeardAt is the time of the last heartbeat that came with a write.
	Connected bool      `json:"connected,omitempty"`
	Runner    string    `json:"runner,omitempty"`
	HeardAt   time.Time `json:"heard_at,omitzero"`

	// CatchingUpUntil delays announcements while a backlog arrives.
	CatchingUpUntil time.Time `json:"catching_up_until,omitzero"`
	// FirstHeartbeatBy delays the announcement of a loss, for a run that has yet to send a heartbeat.
	FirstHeartbeatBy time.Time `json:"first_heartbeat_by,omitzero"`
	// Queued is the headline of the last change that was put in the outbox.
	Queued Headline `json:"queued"`
	// HeldBack means that the status differs from Queued, and is too uncertain to announce.
	HeldBack bool `json:"held_back,omitempty"`
	// Incident is the latest one, as of the last change that was put in the outbox.
	Incident Incident `json:"incident,omitzero"`

	// Endings has what others than the guest have said of the end of its latest runs, in the order in which they said it.
	Endings []Ending `json:"endings,omitempty"`

	Commands []Command `json:"commands,omitempty"`
	// Acknowledged lists the active problems that an operator has seen, by their [Record.Problems].
	Acknowledged []string `json:"acknowledged,omitempty"`
	Listing      Listing  `json:"listing"`
}

// Sandbox is one incarnation of a guest. Its times are by the receiver's clock.
type Sandbox struct {
	Name      string    `json:"name"`
	FirstSeen time.Time `json:"first_seen"`
	// KeyHash stands for the key that a sender with a shared token needs to write to it. It is empty if none may.
	KeyHash string `json:"key_hash,omitempty"`
	// SharedToken means that it has written with a token that other sandboxes have too.
	SharedToken bool `json:"shared_token,omitempty"`
	// Seq is that of the latest report that has arrived in order.
	Seq      uint64    `json:"seq"`
	LastSeen time.Time `json:"last_seen"`
	WasOwner bool      `json:"has_held,omitempty"`
	// SnapshotSeq is the seq of the last snapshot. It is above Seq while a backlog arrives.
	SnapshotSeq uint64 `json:"snapshot_seq,omitempty"`
	// Runner names its latest run, which began at RunStart. RunAge is the highest age that came with a write.
	Runner   string        `json:"runner,omitempty"`
	RunStart time.Time     `json:"run_start,omitzero"`
	RunAge   time.Duration `json:"run_age,omitempty"`
	// AliveUntil is set while it has been replaced and its run still sends heartbeats.
	AliveUntil time.Time `json:"alive_until,omitzero"`
	// Offline has its latest silences, oldest first.
	Offline []Period `json:"offline,omitempty"`
	// SealedSeq and SealedAt describe its sealed post-mortem, if it has one.
	SealedSeq uint64    `json:"sealed_seq,omitempty"`
	SealedAt  time.Time `json:"sealed_at,omitzero"`
	// Untrimmed measures what has been stored since its history was last trimmed.
	Untrimmed int `json:"untrimmed,omitempty"`
	// Dropped means that it is so old that its reports have been deleted.
	Dropped bool `json:"dropped,omitempty"`
	// Labels are those that the platform has vouched for. The map is replaced, and never modified.
	Labels map[string]string `json:"labels,omitempty"`
	// Placeholder means that no guest has this name. It stands for a sandbox that ended before its guest reported.
	Placeholder bool `json:"placeholder,omitempty"`
}

// Period is a time in which a sandbox was offline. To is zero if it has not come back.
type Period struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to,omitzero"`
	// Presumed means that another sandbox took the id before any silence was seen.
	Presumed bool `json:"presumed,omitempty"`
}

// Headline is the part of a status whose change is announced.
type Headline struct {
	Incarnation string        `json:"incarnation"`
	Status      report.Status `json:"status"`
	Terminal    bool          `json:"terminal"`
	Class       report.Class  `json:"class"`
	Reason      string        `json:"reason"`
	Subject     string        `json:"subject"`
	// EndedAt tells one of the platform's endings from the next. It is in milliseconds.
	EndedAt int64 `json:"ended_at,omitempty"`
}

// HeadlineOf returns a status's headline.
func HeadlineOf(doc report.Document) Headline {
	h := Headline{Incarnation: doc.Incarnation, Status: doc.Status, Terminal: doc.Terminal}
	if f := doc.Failure; f != nil {
		h.Class, h.Reason, h.Subject = f.Class, f.Reason, f.Subject
		if f.Source == report.SourcePlatform {
			h.EndedAt = f.At.UnixMilli()
		}
	}
	return h
}

// Empty returns the record of a guest that has never reported.
func Empty(id string) *Record { return &Record{ID: id, Fold: &report.Fold{}} }

// Known reports whether the guest has reported.
func (r *Record) Known() bool { return len(r.Sandboxes) > 0 }

// Owner returns the sandbox that owns the id, or an empty one.
func (r *Record) Owner() *Sandbox {
	if !r.Known() {
		return &Sandbox{}
	}
	return &r.Sandboxes[len(r.Sandboxes)-1]
}

// Sandbox returns the one of that name, or nil.
func (r *Record) Sandbox(name string) *Sandbox {
	if i := slices.IndexFunc(r.Sandboxes, func(s Sandbox) bool { return s.Name == name }); i >= 0 {
		return &r.Sandboxes[i]
	}
	return nil
}

// RunIsOpen reports whether the owner would be offline without heartbeats.
func (r *Record) RunIsOpen() bool {
	return r.Document(report.Presence{}).Status == report.StatusOffline
}

// Document returns the guest's status.
func (r *Record) Document(presence report.Presence) report.Document {
	presence.MayReturn, presence.LastSeen = true, Later(r.Owner().LastSeen, presence.LastSeen)
	return r.Complete(r.Fold.Document(r.ID, presence), r.Owner(), r.Essential)
}

// Complete adds what only the receiver knows to the status that a sandbox's reports fold to: its labels, and the endings.
func (r *Record) Complete(doc report.Document, sandbox *Sandbox, reports []report.Report) report.Document {
	doc.Incarnation, doc.Labels = sandbox.Name, mergeLabels(doc.Labels, sandbox.Labels)
	if len(r.Endings) > 0 {
		r.applyEndings(&doc, RunOf(sandbox.Name, reports))
	}
	return doc
}

// Clone returns a copy whose fields, sandboxes, endings and commands may be assigned to.
func (r *Record) Clone() *Record {
	next := *r
	next.Sandboxes, next.Endings, next.Commands = slices.Clone(r.Sandboxes), slices.Clone(r.Endings), slices.Clone(r.Commands)
	return &next
}

// HasExited reports whether a status's essential reports say that `clawguest run` has exited.
func HasExited(essential []report.Report) bool {
	return slices.ContainsFunc(essential, func(r report.Report) bool { return r.Kind == report.KindRunEnded })
}

// FoldOf returns a fold that has applied the reports.
func FoldOf(reports []report.Report) *report.Fold {
	fold := &report.Fold{}
	for _, r := range reports {
		fold.Apply(r)
	}
	return fold
}

// StartPrecision is the smallest correction of a run's start that is worth a write.
const StartPrecision = 250 * time.Millisecond

// StartedEarlier reports whether the age that the sandbox's run gives now shows that it began before
// RunStart. A delay on the way, or a pause of the sandbox, can only make a start seem later.
func (s *Sandbox) StartedEarlier(ageMS uint64, now time.Time) bool {
	return now.Add(-time.Duration(ageMS) * time.Millisecond).Before(s.RunStart.Add(-StartPrecision))
}

// IsOffline reports whether the sandbox's last silence has not ended.
func (s *Sandbox) IsOffline() bool {
	return len(s.Offline) > 0 && s.Offline[len(s.Offline)-1].To.IsZero()
}

// BeginSilence records that the sandbox has been offline since it was last seen.
func (s *Sandbox) BeginSilence(presumed bool) {
	const maxPeriods = 16
	s.Offline = AppendCapped(slices.Clone(s.Offline), Period{From: s.LastSeen, Presumed: presumed}, maxPeriods)
}

// EndSilence records that the sandbox is back, if it was offline.
func (s *Sandbox) EndSilence(now time.Time) {
	if s.IsOffline() {
		s.Offline = slices.Clone(s.Offline)
		s.Offline[len(s.Offline)-1].To = now
	}
}
