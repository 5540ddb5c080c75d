package uplink

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/protocol"
)

const (
	maxBatchReports = 64
	// maxBatchBytes and maxSnapshotBytes are protobuf's sizes. JSON takes at most six
	// times their sum, which is still within wire.MaxDeliveryBytes.
	maxBatchBytes    = 64 << 10
	maxSnapshotBytes = 96 << 10
	// maxHoldMS bounds how long a hub can have reports held back at a time.
	maxHoldMS = 60_000
)

// sender is the state of delivery, which Run and Flush use one at a time.
type sender struct {
	hub  endpoint
	link link
	// cursor is the hub's, for incarnation.
	incarnation string
	cursor      uint64
	holdUntil   time.Time
	// otherID means that incarnation belongs to another id than the hub is given.
	otherID bool
	// greeted means that the hub has said, on this link, how much of incarnation it holds.
	greeted bool
	forks   int
	// snapshotSeq is the hub's, and nil for a hub that takes no snapshots.
	snapshotSeq *uint64
	snapshot    snapshot
	sealed      sealedAttempts

	// batchBytes shrinks if something on the way takes less than a receiver does,
	// and tooLarge is the seq of a report that did not get through even alone.
	batchBytes int
	tooLarge   uint64

	reached      bool
	failingSince time.Time
	// clockSkew is how far the sandbox's clock was ahead of the hub's at the last answer.
	clockSkew time.Duration
	// warned is what this uplink has put in force, by code.
	warned map[string]bool
}

func (s *sender) disconnect() {
	if s.link != nil {
		s.link.close()
		s.link = nil
	}
	s.greeted, s.sealed.unwanted = false, false
}

// progress is what came of a step.
type progress struct {
	sent bool
	// pending says that reports remain, which may be sent after hold.
	pending bool
	hold    time.Duration
	// greetingOnly says that there was nothing to send but a greeting.
	greetingOnly bool
	// unreadable is the source's error. It stops no heartbeat.
	unreadable error
}

// step makes at most one delivery, after a greeting if the link is new: of the next
// reports if there are any, else of a sealed post-mortem, else of a heartbeat if beat asks for one.
func (u *Uplink) step(ctx context.Context, beat bool) (progress, error) {
	select {
	case u.sending <- struct{}{}:
		defer func() { <-u.sending }()
	case <-ctx.Done():
		return progress{}, ctx.Err()
	}
	s := &u.sender
	hub, stale := u.current()
	if hub.Target != s.hub.Target {
		s.disconnect()
		*s = sender{hub: hub, batchBytes: maxBatchBytes, warned: s.warned}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(stale, cancel)()
	reports, err := u.unsent()
	for started := time.Now(); s.incarnation != "" && !s.greeted && !errors.Is(err, errOtherID); reports, err = u.unsent() {
		if err := u.greet(ctx); err != nil {
			u.noteFailure(ctx, err, started, reports)
			return progress{greetingOnly: len(reports) == 0 && u.unsentSealed() == nil}, err
		}
	}
	sealed := u.unsentSealed()
	result := progress{pending: len(reports) > 0 || sealed != nil, hold: max(time.Until(s.holdUntil), 0)}
	if err != nil {
		result.unreadable = fmt.Errorf("cannot read the reports to deliver: %w", err)
	}
	delivery := protocol.Delivery{Incarnation: s.incarnation, After: s.cursor, Runner: u.runnerID}
	if result.hold == 0 {
		if delivery.Reports = s.batch(reports); len(reports) == 0 {
			delivery.Sealed = sealed
		}
	}
	if !s.greeted || !beat && len(delivery.Reports) == 0 && delivery.Sealed == nil {
		return result, nil
	}
	delivery.More = len(reports) > len(delivery.Reports)
	if len(delivery.Reports) > 0 {
		if delivery.More || hasGap(s.cursor, reports) {
			delivery.Snapshot = s.nextSnapshot(u.options.Source)
		}
		u.options.Source.MarkSent()
	}
	run := u.running()
	if delivery.RunAgeMS = u.runAge(); run != nil {
		delivery.Heartbeat = new(u.runner.Heartbeat())
	}

	started := time.Now()
	receipt, err := u.exchange(ctx, delivery)
	if delivery.Sealed != nil {
		u.noteSealed(receipt)
	}
	if errors.Is(err, errTooLarge) && (delivery.Sealed != nil || s.shrink(delivery)) {
		return result, nil
	}
	if err != nil {
		u.noteFailure(ctx, err, started, reports)
		return result, err
	}
	if u.hubIsAhead(receipt) {
		// The next greeting deals with it.
		s.greeted, result.pending = false, true
		return result, nil
	}
	u.moveCursor(receipt)
	if run != nil {
		u.startCommands(run, receipt.Commands)
	}
	u.noteSuccess(delivery, receipt)
	result.sent, result.hold = true, max(time.Until(s.holdUntil), 0)
	result.pending = receipt.Acked < delivery.After || len(reports) > 0 && receipt.Acked < reports[len(reports)-1].Seq ||
		sealed != nil && u.unsentSealed() != nil
	return result, nil
}

// unsent reads what follows the cursor: one more than a batch, to learn if there is more.
func (u *Uplink) unsent() ([]report.Report, error) {
	s, source := &u.sender, u.options.Source
	for {
		if incarnation := source.Incarnation(); incarnation != s.incarnation {
			s.incarnation, s.cursor, s.tooLarge = incarnation, source.Acked(s.hub.Address), 0
			s.greeted, s.snapshot, s.otherID = false, snapshot{}, source.ID() != s.hub.ID
		}
		if s.otherID {
			return nil, errOtherID
		}
		reports, err := source.After(s.cursor, maxBatchReports+1)
		if len(reports) == 0 || source.Incarnation() == s.incarnation {
			return reports, err
		}
	}
}

var errOtherID = errors.New("the state folder now belongs to another guest id")

func hasGap(after uint64, reports []report.Report) bool {
	return reports[len(reports)-1].Seq-after != uint64(len(reports))
}

func (s *sender) batch(reports []report.Report) (batch []report.Report) {
	total := 0
	for _, r := range reports[:min(len(reports), maxBatchReports)] {
		size := protocol.FromReport(r).Size()
		if size > protocol.MaxReportBytes || r.Seq == s.tooLarge {
			notice := catalog.HubReportTooLarge.Notice(catalog.Facts{Evidence: report.Evidence{UsedBytes: int64(size)}})
			notice.Seq, notice.At = r.Seq, r.At
			r, size = notice, protocol.FromReport(notice).Size()
		}
		if total += size; total > s.batchBytes && len(batch) > 0 {
			break
		}
		batch = append(batch, r)
	}
	return batch
}

// shrink makes the next try at a batch smaller, and reports whether it could.
func (s *sender) shrink(delivery protocol.Delivery) bool {
	total, batch := 0, delivery.Reports
	for _, r := range batch {
		total += protocol.FromReport(r).Size()
	}
	switch {
	case delivery.Snapshot != nil && protocol.FromSnapshot(*delivery.Snapshot).Size() > total:
		s.snapshot.tooLarge = true
	case len(batch) > 1:
		s.batchBytes = total / 2
	case len(batch) == 1 && batch[0].Seq != s.tooLarge:
		s.tooLarge = batch[0].Seq
	default:
		// Even the stand-in was refused, so size is not the cause, and the report deserves another try.
		s.tooLarge, s.batchBytes = 0, maxBatchBytes
		return false
	}
	return true
}

// exchange returns a receipt only if it answers this delivery.
func (u *Uplink) exchange(ctx context.Context, delivery protocol.Delivery) (*protocol.Receipt, error) {
	s := &u.sender
	if s.link == nil && u.options.Exchange != nil {
		s.link = directLink(u.options.Exchange)
	} else if s.link == nil {
		s.link = s.hub.open(u.options.Delays, func() { sleep.Nudge(u.beatNow) })
	}
	ctx, cancel := context.WithTimeout(ctx, u.options.Delays.Answer)
	defer cancel()
	asked := time.Now()
	answer, err := s.link.exchange(ctx, delivery)
	receipt := answer.Receipt
	switch {
	case err != nil:
	case receipt == nil || receipt.Incarnation != delivery.Incarnation:
		err = notReceiver(errors.New("its answer holds no receipt"))
	case len(delivery.Reports) > 0 && receipt.Acked == delivery.After && receipt.RetryAfterMS == 0:
		err = unreachable(errors.New("it took none of the reports"))
	}
	if err != nil {
		s.disconnect()
		return nil, err
	}
	if answer.SentAtMS != 0 {
		s.clockSkew = clockSkew(time.UnixMilli(int64(answer.SentAtMS)), asked, time.Now())
	}
	return receipt, nil
}

func (u *Uplink) moveCursor(receipt *protocol.Receipt) {
	s := &u.sender
	s.snapshotSeq = receipt.SnapshotSeq
	// Over HTTP a hub can be upgraded between two heartbeats, with no break in the link.
	s.sealed.unwanted = s.sealed.unwanted && receipt.SnapshotSeq == nil
	if receipt.RetryAfterMS > 0 {
		s.holdUntil = time.Now().Add(time.Duration(min(receipt.RetryAfterMS, maxHoldMS)) * time.Millisecond)
	}
	if receipt.Acked != s.cursor && u.options.Source.Incarnation() == s.incarnation {
		s.cursor = receipt.Acked
		u.options.Source.SetAcked(s.hub.Address, s.cursor)
	}
}
