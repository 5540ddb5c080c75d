package uplink

import (
	"slices"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/wire"
)

// deliveryWarnings each say why deliveries fail, so at most one of them is active.
var deliveryWarnings = []catalog.Warning{
	catalog.HubRefusedToken, catalog.HubBadCertificate, catalog.HubNotReceiver, catalog.HubUnreachable,
	catalog.HubProxyUnusable, catalog.HubNoID, catalog.HubFull, catalog.HubNoCABundle, catalog.HubIDInUse, catalog.HubTokenFileUnusable,
	catalog.HubNoStream,
}

// recordFailure raises the failure's warning, if it is certain or deliveries have failed for long enough.
func (u *Uplink) recordFailure(failure *deliveryError, started time.Time, unsent []report.Report) {
	s := &u.sender
	if s.failingSince.IsZero() {
		s.failingSince = started
	}
	since := s.failingSince
	if !s.reached && u.running() == nil && len(unsent) > 0 && !unsent[0].At.IsZero() && unsent[0].At.Before(since) {
		// A one-shot command is too brief to tell how long the hub has been away, but the oldest unsent report shows it.
		since = unsent[0].At
	}
	isSerious := failure.certain || time.Since(since) >= u.options.Delays.WarnAfter
	if isSerious || !s.reached {
		u.announce(failure)
	}
	if u.options.Warnings != nil && isSerious {
		u.setWarning(u.options.Warnings(), failure.warning, catalog.Facts{}, deliveryWarnings...)
	}
}

// announce tells [Options].OnTrouble of the first failure, and after that only of a new kind of refusal.
func (u *Uplink) announce(failure *deliveryError) {
	s := &u.sender
	isNew := len(s.announced) == 0 || failure.certain && !slices.Contains(s.announced, failure.warning)
	if u.options.OnTrouble == nil || !isNew {
		return
	}
	s.announced = append(s.announced, failure.warning)
	u.troubleAnnounced.Store(true)
	u.options.OnTrouble(s.hub.explain(failure))
}

// TroubleAnnounced reports whether [Options].OnTrouble has been called since the last delivery that went through.
func (u *Uplink) TroubleAnnounced() bool { return u.troubleAnnounced.Load() }

// recordSuccess clears the warning about deliveries, and raises or clears those that a receipt decides.
func (u *Uplink) recordSuccess(receipt *wire.Receipt) {
	s := &u.sender
	s.reached, s.failingSince = true, time.Time{}
	u.troubleAnnounced.Store(false)
	if u.options.Warnings == nil {
		return
	}
	active := u.options.Warnings()
	u.setWarning(active, catalog.Warning{}, catalog.Facts{}, deliveryWarnings...)

	var superseded catalog.Warning
	if receipt.Superseded {
		superseded = catalog.HubSuperseded
	}
	u.setWarning(active, superseded, catalog.Facts{}, catalog.HubSuperseded)

	clock, facts := clockWarning(s.clockSkew, isActive(active, catalog.HubClockSkew))
	u.setWarning(active, clock, facts, catalog.HubClockSkew)
}

// setWarning emits what it takes to leave wanted as the only active warning of group. The zero value clears them all.
func (u *Uplink) setWarning(active []report.Note, wanted catalog.Warning, facts catalog.Facts, group ...catalog.Warning) {
	for _, warning := range group {
		switch {
		case warning == wanted && !isActive(active, warning):
			u.emit(warning.Warn(facts))
		case warning != wanted && isActive(active, warning):
			u.emit(warning.Clear(""))
		}
	}
}

func isActive(active []report.Note, warning catalog.Warning) bool {
	return slices.ContainsFunc(active, func(note report.Note) bool { return note.Code == warning.Code })
}
