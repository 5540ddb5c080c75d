package receiver

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/clawguest/clawguest/report"
)

// tier orders the fleet. It is stored, so the numbers are fixed.
type tier int

const (
	// tierAttention has a failure that nobody has acknowledged.
	tierAttention tier = iota + 1
	// tierAcknowledged lives with a failure that somebody has.
	tierAcknowledged
	tierStarting
	tierRunning
	tierIdle
	// tierEnded has ended or gone offline, and needs nothing.
	tierEnded
)

// tally names a row of clawguest_counts, which spares a view of the fleet from counting guests.
type tally struct {
	Tier   tier          `json:"tier"`
	Status report.Status `json:"status"`
	Class  string        `json:"class,omitempty"`
	Reason string        `json:"reason,omitempty"`
}

func (t tally) compare(other tally) int {
	return cmp.Or(cmp.Compare(t.Tier, other.Tier), cmp.Compare(t.Status, other.Status), cmp.Compare(t.Class, other.Class), cmp.Compare(t.Reason, other.Reason))
}

func (t tally) add(guests int) (statements []statement) {
	if guests != 0 {
		statements = append(statements, sqlf(`INSERT INTO clawguest_counts VALUES ($1, $2, $3, $4, $5) ON CONFLICT (tier, status, class, reason)
			DO UPDATE SET guests = clawguest_counts.guests + excluded.guests`, int(t.Tier), string(t.Status), t.Class, t.Reason, guests))
	}
	if guests < 0 {
		statements = append(statements, sqlf(`DELETE FROM clawguest_counts WHERE tier = $1 AND status = $2 AND class = $3 AND reason = $4 AND guests = 0`,
			int(t.Tier), string(t.Status), t.Class, t.Reason))
	}
	return statements
}

// listing is the part of a record that has columns of its own, for queries across guests.
type listing struct {
	tally
	// Since orders a tier, the highest first. Like Due, it is in milliseconds.
	Since int64 `json:"since,omitempty"`
	// Words is what a search looks in.
	Words string `json:"words"`
	// Due is when time alone will next change the record, or 0.
	Due int64 `json:"due,omitempty"`
}

// list works out the guest's listing.
func (e *edit) list(doc report.Document) {
	rec, troubles := e.next, troubleKeys(doc)
	if len(rec.Acknowledged) > 0 {
		rec.Acknowledged = slices.DeleteFunc(slices.Clone(rec.Acknowledged), func(key string) bool { return !slices.Contains(troubles, key) })
	}
	l := listing{tally: tally{Status: doc.Status}, Words: searchWords(doc)}
	timers := []time.Time{rec.CatchingUpUntil, rec.FirstHeartbeatBy}
	// The time of the last heartbeat is left out, so that one changes no listing.
	lastSeen := rec.holder().LastSeen
	lapse, ended := lastSeen.Add(e.r.options.AttentionFor), doc.Terminal || doc.Status == report.StatusOffline
	needsAttention := len(rec.Acknowledged) < len(troubles) && (!ended || rec.Connected || e.now.Before(lapse))
	switch {
	case needsAttention:
		if l.Tier = tierAttention; ended && !rec.Connected {
			timers = append(timers, lapse)
		}
	case ended:
		l.Tier, l.Since = tierEnded, lastSeen.UnixMilli()
	case doc.Failure != nil:
		l.Tier = tierAcknowledged
	case doc.Status == report.StatusStarting:
		l.Tier = tierStarting
	case doc.Status == report.StatusRunning:
		l.Tier = tierRunning
	default:
		l.Tier = tierIdle
	}
	if f := doc.Failure; f != nil {
		l.Class, l.Reason = cmp.Or(label(f.Class), "unknown"), label(f.Reason)
		// A clock that runs ahead must not pin a guest to the top.
		if l.Since = lastSeen.UnixMilli(); doc.Status != report.StatusOffline && f.At.Before(lastSeen) && !f.At.IsZero() {
			l.Since = f.At.UnixMilli()
		}
	}
	if e.awaitsPromotion() {
		timers = append(timers, e.now)
	}
	for _, c := range rec.Commands {
		if c.asOf(e.now, rec.Runner).open() {
			timers = append(timers, c.deadline())
		}
	}
	if timers = slices.DeleteFunc(timers, time.Time.IsZero); len(timers) > 0 {
		l.Due = slices.MinFunc(timers, time.Time.Compare).UnixMilli() + 1
	}
	rec.Listing = l
}

// searchWords has the guest's id and status, and the class, reason and subject of each failure.
// Sentences are left out: that of a plain kill says "not for lack of memory".
func searchWords(doc report.Document) string {
	const maxBytes = 512
	words := []string{doc.ID, string(doc.Status)}
	if doc.Status == report.StatusStopped && doc.Failure != nil {
		words = append(words, Died)
	}
	for _, f := range doc.Conditions {
		if words = append(words, label(f.Class), label(f.Reason)); f.Subject != report.Agent {
			words = append(words, label(f.Subject))
		}
		if isAboutMemory(f.Class) {
			words = append(words, "memory")
		}
	}
	return printable(normalize(strings.Join(words, " ")), maxBytes)
}

func isAboutMemory(class report.Class) bool {
	return class == report.OOMKilled || class == report.ToolOOMKilled || class == report.HeapExhausted || class == report.MemoryPressure
}

// normalize prepares text for searching, so that "Model timeout" matches "model_timeout".
func normalize(text string) string { return strings.ReplaceAll(strings.ToLower(text), "_", " ") }

// troubleKeys names each thing that is wrong with a guest. A failure that is raised again has a new key.
func troubleKeys(doc report.Document) (keys []string) {
	if doc.Status == report.StatusOffline {
		keys = append(keys, digest(doc.Incarnation, report.StatusOffline))
	}
	for _, f := range doc.Conditions {
		if f.Class != report.GuestLost || doc.Status != report.StatusOffline {
			keys = append(keys, failureKey(f))
		}
	}
	return keys
}

func failureKey(f report.Failure) string {
	return digest(f.Class, f.Reason, f.Subject, f.At.UnixNano())
}

func digest(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", parts))
	return hex.EncodeToString(sum[:6])
}

// Acknowledge takes a guest's present failures out of those that need attention. A new one puts
// it back. If key is not empty it must be the guest's [Triage].FailureKey, or the error is [ErrChanged].
func (r *Receiver) Acknowledge(ctx context.Context, id, key string) error {
	return r.updateKnown(ctx, id, func(e *edit) error {
		troubles := troubleKeys(e.status())
		if key != "" && len(troubles) > 0 && key != digest(troubles) {
			return fmt.Errorf("%w: it has another failure now; look at that first", ErrChanged)
		}
		e.next.Acknowledged = troubles
		return nil
	})
}
