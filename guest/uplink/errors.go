package uplink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/protocol"
)

// deliveryError is why a delivery failed. Only its warning goes into a report; the cause
// is for the terminal.
type deliveryError struct {
	warning catalog.Warning
	cause   error
	// lasting means that trying again at once is no use.
	lasting bool
	// certain means that this is no blip, and is worth a warning straight away.
	certain bool
}

func (t *deliveryError) Error() string { return fmt.Sprintf("%v: %s", t.cause, t.warning.Sentence) }

// Remedy returns what to do about an error of this package, or "".
func Remedy(err error) string {
	if t, ok := errors.AsType[*deliveryError](err); ok {
		return t.warning.Remedy
	}
	return ""
}

func (t *deliveryError) Unwrap() error { return t.cause }

var errTooLarge = errors.New("the delivery is too large")

func refusedToken(cause error) error {
	return &deliveryError{warning: catalog.HubRefusedToken, cause: cause, lasting: true, certain: true}
}

func badCertificate(cause error) error {
	return &deliveryError{warning: catalog.HubBadCertificate, cause: cause, lasting: true, certain: true}
}

// fullOpening begins a receiver's words for having no room for another guest.
const fullOpening = "the hub is full: "

func hubFull() error {
	return &deliveryError{warning: catalog.HubFull, cause: errors.New("it refused this guest"), lasting: true, certain: true}
}

// notReceiver is not certain: a proxy may show a page of its own while the hub restarts.
func notReceiver(cause error) error {
	return &deliveryError{warning: catalog.HubNotReceiver, cause: cause, lasting: true}
}

// refusedConnection is a connection that is refused or forbidden, or an unknown host.
func refusedConnection(cause error) error {
	return &deliveryError{warning: catalog.HubUnreachable, cause: cause, lasting: true}
}

func unreachable(cause error) error {
	return &deliveryError{warning: catalog.HubUnreachable, cause: cause}
}

// noteFailure warns of trouble that is more than a blip.
func (u *Uplink) noteFailure(ctx context.Context, err error, started time.Time, unsent []report.Report) {
	s := &u.sender
	var t *deliveryError
	if !errors.As(err, &t) || errors.Is(ctx.Err(), context.Canceled) {
		return
	}
	if s.reached && !t.certain {
		// A hub that was there is likely restarting, and worth waiting for.
		t.lasting = false
	}
	if s.failingSince.IsZero() {
		s.failingSince = started
	}
	since := s.failingSince
	if !s.reached && u.running() == nil && len(unsent) > 0 && !unsent[0].At.IsZero() && unsent[0].At.Before(since) {
		// A one-shot command is too brief to tell, but the reports that others left behind can.
		since = unsent[0].At
	}
	if t.certain || time.Since(since) >= u.options.Delays.WarnAfter {
		u.warnOnly(t.warning, catalog.Facts{}, deliveryWarnings()...)
	}
}

func (u *Uplink) noteSuccess(delivery protocol.Delivery, receipt *protocol.Receipt) {
	s := &u.sender
	clock, skew := s.clockWarning()
	// A warning that another process raised, or a new run forgot, comes with a new report.
	mayHaveChanged := !s.reached || !s.failingSince.IsZero() || len(delivery.Reports) > 0 ||
		receipt.Superseded != s.warned[catalog.HubSuperseded.Code] || (clock == catalog.HubClockSkew) != s.warned[catalog.HubClockSkew.Code]
	s.reached, s.failingSince = true, time.Time{}
	if !mayHaveChanged {
		return
	}
	var wanted catalog.Warning
	if receipt.Superseded {
		wanted = catalog.HubSuperseded
	}
	u.warnOnly(wanted, catalog.Facts{}, append(deliveryWarnings(), catalog.HubSuperseded)...)
	u.warnOnly(clock, skew, catalog.HubClockSkew)
}

func deliveryWarnings() []catalog.Warning {
	return []catalog.Warning{catalog.HubRefusedToken, catalog.HubBadCertificate, catalog.HubNotReceiver, catalog.HubUnreachable, catalog.HubFull}
}

// warnOnly leaves wanted in force and no other of among, and emits only what that changes.
func (u *Uplink) warnOnly(wanted catalog.Warning, facts catalog.Facts, among ...catalog.Warning) {
	s := &u.sender
	if s.warned == nil {
		s.warned = map[string]bool{}
	}
	if u.options.Warnings != nil {
		notes := u.options.Warnings()
		for _, c := range among {
			s.warned[c.Code] = slices.ContainsFunc(notes, func(n report.Note) bool { return n.Code == c.Code })
		}
	}
	for _, c := range among {
		switch inForce := s.warned[c.Code]; {
		case c == wanted && !inForce:
			u.emit(c.Warn(facts))
		case c != wanted && inForce:
			u.emit(c.Clear(""))
		}
		s.warned[c.Code] = c == wanted
	}
}
