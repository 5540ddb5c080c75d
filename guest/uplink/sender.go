package uplink

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/wire"
)

// maxHold bounds how long a hub can have reports held back at a time.
const maxHold = time.Minute

// sender is the state of delivery to one hub, which Run and Flush use one at a time.
type sender struct {
	hub  endpoint
	link link
	// token is the one that link was opened with.
	token string

	incarnation string
	// otherID means that incarnation belongs to another id than the hub is given.
	otherID bool
	// greeted means that the hub has said, on this link, how much of incarnation it holds.
	greeted bool
	// forks counts the new incarnations since the last greeting that went well.
	forks int
	// cursor is the last report that the hub has acknowledged, and snapshotSeq the last snapshot.
	cursor, snapshotSeq uint64
	// holdUntil is when a hub that has asked for a delay takes reports again.
	holdUntil time.Time
	snapshot  snapshot
	sealed    sealedAttempts

	// batchBytes shrinks if something on the way takes less than a receiver does,
	// and tooLargeSeq is a report that did not get through even alone.
	batchBytes  int
	tooLargeSeq uint64

	// reached means that this process has had a receipt from the hub.
	reached      bool
	failingSince time.Time
	// announced lists the kinds of failure that [Options].OnTrouble has been told of.
	announced []catalog.Warning
	// clockSkew is how far the sandbox's clock was ahead of the hub's at the last answer.
	clockSkew time.Duration
}

func (s *sender) disconnect() {
	if s.link != nil {
		s.link.close()
		s.link = nil
	}
	s.greeted = false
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
	hub, replaced := u.current()
	if hub.Target != s.hub.Target {
		s.disconnect()
		*s = sender{hub: hub, batchBytes: maxBatchBytes}
	}
	s.dropStaleLink()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(replaced, cancel)()

	started := time.Now()
	reports, readErr := u.unsent()
	for s.incarnation != "" && !s.greeted && !s.otherID {
		if err := u.greet(ctx); err != nil {
			u.handleFailure(ctx, err, started, reports)
			return progress{greetingOnly: len(reports) == 0 && u.unsentSealed() == nil}, err
		}
		// The greeting may have moved the cursor, or changed the incarnation.
		reports, readErr = u.unsent()
	}
	result, err := u.send(ctx, reports, beat)
	if err != nil {
		u.handleFailure(ctx, err, started, reports)
	}
	if readErr != nil {
		result.unreadable = fmt.Errorf("cannot read the reports to deliver: %w", readErr)
	}
	return result, err
}

// send is the part of a step that follows the greeting. reports are those after the cursor.
func (u *Uplink) send(ctx context.Context, reports []report.Report, beat bool) (progress, error) {
	s, sealed := &u.sender, u.unsentSealed()
	result := progress{pending: len(reports) > 0 || sealed != nil, hold: max(time.Until(s.holdUntil), 0)}
	due := result.pending && result.hold == 0
	if !s.greeted || !beat && !due {
		return result, nil
	}
	delivery := &wire.Delivery{Incarnation: s.incarnation, After: s.cursor, Runner: u.runnerID, RunAgeMs: u.runAge()}
	switch {
	case due && len(reports) > 0:
		delivery.Reports = s.batch(reports)
		if len(reports) > len(delivery.Reports) || hasGap(s.cursor, reports) {
			delivery.Snapshot = s.nextSnapshot(u.options.Source)
		}
		u.options.Source.MarkSent()
	case due:
		delivery.SealedPostmortem = sealed
	}
	delivery.More = len(reports) > len(delivery.Reports)
	run := u.running()
	if run != nil {
		delivery.Heartbeat = wire.FromHeartbeat(u.runner.Heartbeat())
	}

	receipt, err := u.exchange(ctx, delivery)
	if delivery.SealedPostmortem != nil {
		u.recordSealedAttempt(receipt)
	}
	if isTooLarge(err) {
		// The next step sends less, or counts another try at the post-mortem.
		if delivery.SealedPostmortem != nil || s.shrink(delivery) {
			return result, nil
		}
	}
	if err != nil {
		return result, err
	}
	if u.hubIsAhead(receipt) {
		// The next greeting deals with it.
		s.greeted, result.pending = false, true
		return result, nil
	}
	u.applyReceipt(receipt)
	if run != nil {
		u.startCommands(run, receipt.Commands)
	}
	u.recordSuccess(receipt)
	steppedBack := receipt.Acked < delivery.After
	reportsRemain := len(reports) > 0 && receipt.Acked < reports[len(reports)-1].Seq
	sealedRemains := sealed != nil && u.unsentSealed() != nil
	return progress{sent: true, pending: steppedBack || reportsRemain || sealedRemains, hold: max(time.Until(s.holdUntil), 0)}, nil
}

// handleFailure decides whether a failed step is worth repeating at once, and whether to warn of it.
func (u *Uplink) handleFailure(ctx context.Context, err error, started time.Time, unsent []report.Report) {
	failure, ok := errors.AsType[*deliveryError](err)
	if !ok || errors.Is(ctx.Err(), context.Canceled) {
		return
	}
	if u.sender.reached && !failure.certain {
		// A hub that was there is likely restarting, and worth waiting for.
		failure.lasting = false
	}
	u.recordFailure(failure, started, unsent)
}

var errOtherID = errors.New("the state folder now belongs to another guest id")

// unsent reads what follows the cursor: one more than a batch, to learn if there is more.
func (u *Uplink) unsent() ([]report.Report, error) {
	s, source := &u.sender, u.options.Source
	for {
		if incarnation := source.Incarnation(); incarnation != s.incarnation {
			s.incarnation, s.cursor, s.tooLargeSeq = incarnation, source.Acked(s.hub.Address), 0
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

// hasGap reports whether any seq is missing between after and the last of reports.
func hasGap(after uint64, reports []report.Report) bool {
	return reports[len(reports)-1].Seq-after != uint64(len(reports))
}

// exchange sends a delivery, on a new link if there is none, and returns its receipt. A failure closes the link.
func (u *Uplink) exchange(ctx context.Context, delivery *wire.Delivery) (*wire.Receipt, error) {
	s := &u.sender
	if err := u.connect(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, u.options.Delays.Answer)
	defer cancel()
	delivery.SandboxKey = u.options.Source.Key()
	asked := time.Now()
	answer, err := s.hub.deliver(ctx, s.link, delivery)
	if err == nil && len(delivery.Reports) > 0 && answer.Receipt.Acked == delivery.After && answer.Receipt.RetryAfterMs == 0 {
		err = unreachable(errors.New("it took none of the reports"))
	}
	if err != nil {
		s.disconnect()
		return nil, err
	}
	if answer.SentAtMs != 0 {
		s.clockSkew = clockSkew(time.UnixMilli(int64(answer.SentAtMs)), asked, time.Now())
	}
	return answer.Receipt, nil
}

// connect gives the sender a link, unless it has one.
func (u *Uplink) connect() (err error) {
	s := &u.sender
	switch {
	case s.link != nil:
	case u.options.Exchange != nil:
		s.link = directLink(u.options.Exchange)
	default:
		s.token, err = s.hub.ReadToken()
		if err != nil {
			return unreadableToken(err)
		}
		s.link, err = s.hub.open(s.token, u.options.Delays, func() { sleep.Nudge(u.beatNow) })
	}
	return err
}

// applyReceipt moves the cursor to where the hub says, and honours its request for a delay.
func (u *Uplink) applyReceipt(receipt *wire.Receipt) {
	s := &u.sender
	s.snapshotSeq = receipt.GetSnapshotSeq()
	if receipt.RetryAfterMs > 0 {
		s.holdUntil = time.Now().Add(min(time.Duration(receipt.RetryAfterMs)*time.Millisecond, maxHold))
	}
	if receipt.Acked != s.cursor && u.options.Source.Incarnation() == s.incarnation {
		s.cursor = receipt.Acked
		u.options.Source.SetAcked(s.hub.Address, s.cursor)
	}
}
