package receiver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/clawguest/clawguest/report/receiver/internal/intake"
	"github.com/clawguest/clawguest/report/wire"
)

const (
	// maxWait stays under the idle limit of common proxies.
	maxWait = 30 * time.Second
	// transferTime is what a guest has to send its request, or to read the answer.
	transferTime = 30 * time.Second
)

// ServeHTTP takes deliveries as JSON. It ignores the path, so it works
// under any prefix: mount it where the guests' hub URL plus [wire.Path] leads.
func (r *Receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	if request.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "guests deliver reports here, with POST", http.StatusMethodNotAllowed)
		return
	}
	answer, err := r.answer(w, request)
	var body []byte
	if err == nil {
		body, err = wire.EncodeJSON(answer)
	}
	if err != nil {
		writeRefusal(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(body) // A guest that misses its receipt sends again.
}

func (r *Receiver) answer(w http.ResponseWriter, request *http.Request) (*wire.Answer, error) {
	// These replace the server's own deadlines, which may be absent or too short for
	// a wait. Behind a wrapper that hides them, commands come with heartbeats.
	deadlines := http.NewResponseController(w)
	_ = deadlines.SetReadDeadline(time.Now().Add(transferTime))
	_ = deadlines.SetWriteDeadline(time.Now().Add(maxWait + 2*transferTime))

	id, token := wire.Credentials(request.Header.Get)
	if id == "" {
		return nil, intake.ErrNoID
	}
	if err := r.Admit(request.Context(), id, token); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(request.Context())
	defer cancel()
	defer r.intake.Open(id, func() {
		cancel()
		_ = deadlines.SetReadDeadline(time.Now())
	})()
	// One byte more than the limit lets Decode refuse the delivery for its size.
	body, err := io.ReadAll(io.LimitReader(request.Body, wire.MaxDeliveryBytes+1))
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: cannot read the delivery: %w", ErrInvalid, err)
	}
	delivery, release, err := r.intake.Decode(ctx, id, body, intake.JSON)
	if err != nil {
		return nil, err
	}
	if delivery.WaitMs == 0 {
		defer release()
		receipt, err := r.Deliver(id, delivery)
		return &wire.Answer{Receipt: receipt}, err
	}

	runner, wait := delivery.Runner, min(time.Duration(delivery.WaitMs)*time.Millisecond, maxWait)
	release()
	_ = deadlines.SetReadDeadline(time.Time{})
	ctx, stopWaiting := context.WithTimeout(ctx, wait)
	defer stopWaiting()
	err = r.AwaitCommand(ctx, id, runner)
	if errors.Is(err, ErrClosed) {
		return nil, err
	}
	return &wire.Answer{CommandWaiting: err == nil}, nil
}

// Refusal is for transports. It returns the code and the message by which a guest is told of err.
func Refusal(err error) (code wire.ErrorCode, message string) {
	switch {
	case errors.Is(err, intake.ErrNoID):
		return wire.ErrorNoID, err.Error()
	case errors.Is(err, ErrUnauthorized):
		return wire.ErrorUnauthorized, err.Error()
	case errors.Is(err, ErrFull):
		return wire.ErrorFull, err.Error()
	case errors.Is(err, intake.ErrTooLarge):
		return wire.ErrorTooLarge, err.Error()
	case errors.Is(err, ErrInvalid), errors.Is(err, intake.ErrMalformed):
		return wire.ErrorInvalid, err.Error()
	default:
		// The cause is in the hub's log, and a guest has no need of it.
		return wire.ErrorUnavailable, "the hub cannot take reports now"
	}
}

var httpStatuses = map[wire.ErrorCode]int{
	wire.ErrorNoID:         http.StatusBadRequest,
	wire.ErrorUnauthorized: http.StatusUnauthorized,
	wire.ErrorFull:         http.StatusServiceUnavailable,
	wire.ErrorTooLarge:     http.StatusRequestEntityTooLarge,
	wire.ErrorInvalid:      http.StatusBadRequest,
	wire.ErrorUnavailable:  http.StatusServiceUnavailable,
}

func writeRefusal(w http.ResponseWriter, err error) {
	code, message := Refusal(err)
	w.Header().Set(wire.ErrorHeader, string(code))
	if code == wire.ErrorUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	http.Error(w, message, httpStatuses[code])
}
