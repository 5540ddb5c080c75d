package receiver

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/clawguest/clawguest/report/receiver/internal/ingest"
	"github.com/clawguest/clawguest/report/receiver/internal/intake"
	"github.com/clawguest/clawguest/report/redact"
	"github.com/clawguest/clawguest/report/room"
	"github.com/clawguest/clawguest/report/wire"
)

// Refusal is for transports. It returns the code and the message by which a guest is told of err.
func Refusal(err error) (code wire.ErrorCode, message string) {
	switch {
	case errors.Is(err, intake.ErrNoID):
		return wire.ErrorNoID, err.Error()
	case errors.Is(err, ErrUnauthorized):
		return wire.ErrorUnauthorized, err.Error()
	case errors.Is(err, ingest.ErrIDInUse):
		return wire.ErrorIDInUse, err.Error()
	case errors.Is(err, ingest.ErrOtherSandbox):
		return wire.ErrorOtherSandbox, err.Error()
	case errors.Is(err, ErrFull):
		return wire.ErrorFull, err.Error()
	case errors.Is(err, intake.ErrTooLarge):
		return wire.ErrorTooLarge, err.Error()
	case errors.Is(err, ErrInvalid), errors.Is(err, intake.ErrMalformed):
		return wire.ErrorInvalid, err.Error()
	case errors.Is(err, room.ErrBusy):
		return wire.ErrorUnavailable, err.Error()
	default:
		// The cause is in the hub's log, and a guest has no need of it.
		return wire.ErrorUnavailable, "the hub cannot take reports now"
	}
}

// refusalLines has what the log says of each code.
var refusalLines = map[wire.ErrorCode]string{
	wire.ErrorNoID:         "refused a request that names no guest; behind a proxy that drops headers, use an https:// address and this release's guest",
	wire.ErrorUnauthorized: "refused a guest's token; if the secret has changed, put the old one in CLAWGUEST_HUB_SECRET_PREVIOUS, or repeat the guest's clawguest run --detach with a new token",
	wire.ErrorIDInUse:      "refused a fleet token the id of a run that is alive; unless that sandbox has just been replaced, give each its own host name or CLAWGUEST_ID",
	wire.ErrorOtherSandbox: "refused a fleet token the history of another sandbox; if that lasts, revoke the token",
	wire.ErrorFull:         "refused a guest, since the hub has as many living ones as it allows; raise --max-guests",
	wire.ErrorTooLarge:     "refused a delivery that is too large",
	wire.ErrorInvalid:      "refused a request that no correct guest sends",
	wire.ErrorUnavailable:  "cannot take a guest's reports now",
}

// Refuse counts and logs a refusal of a transport's own, such as of a delivery that it cannot
// decode, and returns err. The errors of [Receiver] and [Caller] are counted already.
func (r *Receiver) Refuse(id string, err error) error {
	if errors.Is(err, room.ErrBusy) {
		r.editor.Excuse(id)
	}
	r.recordRefusal(id, err, "")
	return err
}

// recordRefusal keeps token, and whatever else looks like a secret, out of the log.
func (r *Receiver) recordRefusal(id string, err error, token string) {
	// A guest that hangs up, or a hub that stops, has refused nothing.
	if errors.Is(err, context.Canceled) || errors.Is(err, ErrClosed) {
		return
	}
	code, _ := Refusal(err)
	r.metrics.refusals.WithLabelValues(string(code)).Inc()
	if !r.refusals.allow(code, id) {
		return
	}
	clean := func(text string) string {
		const shortestSecret, maxBytes = 8, 500
		if len(token) >= shortestSecret {
			text = strings.ReplaceAll(text, token, "[hidden]")
		}
		text = redact.Text(text)
		return text[:min(len(text), maxBytes)]
	}
	r.options.Logger.Warn(refusalLines[code], "guest", clean(id), "code", code, "error", clean(err.Error()))
}

// refusalLog bounds how many refusals are logged, since anyone can cause one. Each code has
// a share of its own, so that a flood of wrong tokens hides no other trouble.
type refusalLog struct {
	mu sync.Mutex
	// logged lists the ids whose refusal has been logged since the start of the present minute.
	logged map[wire.ErrorCode][]string
	since  time.Time
}

func (l *refusalLog) allow(code wire.ErrorCode, id string) bool {
	const perMinute = 20
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.since) > time.Minute {
		l.logged, l.since = map[wire.ErrorCode][]string{}, time.Now()
	}
	if len(l.logged[code]) == perMinute || slices.Contains(l.logged[code], id) {
		return false
	}
	l.logged[code] = append(l.logged[code], id)
	return true
}
