package receiver

import (
	"context"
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

	id, token := wire.RequestCredentials(request)
	caller, err := r.Identify(request.Context(), id, token)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(request.Context())
	defer cancel()
	defer r.intake.Open(caller.Group(), func() {
		cancel()
		_ = deadlines.SetReadDeadline(time.Now())
	})()
	// One byte more than the limit lets Decode refuse the delivery for its size.
	body, err := io.ReadAll(io.LimitReader(request.Body, wire.MaxDeliveryBytes+1))
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, r.Refuse(id, fmt.Errorf("%w: cannot read the delivery: %w", ErrInvalid, err))
	}
	delivery, release, err := r.intake.Decode(ctx, caller.Group(), body, intake.JSON)
	if err != nil {
		return nil, r.Refuse(id, err)
	}
	if delivery.WaitMs == 0 {
		defer release()
		receipt, err := caller.Deliver(delivery)
		return &wire.Answer{Receipt: receipt}, err
	}

	runner := &wire.Delivery{Runner: delivery.Runner, SandboxKey: delivery.SandboxKey}
	wait := min(time.Duration(delivery.WaitMs)*time.Millisecond, maxWait)
	release()
	_ = deadlines.SetReadDeadline(time.Time{})
	ctx, stopWaiting := context.WithTimeout(ctx, wait)
	defer stopWaiting()
	err = caller.AwaitCommand(ctx, runner)
	if err != nil && ctx.Err() == nil {
		return nil, err
	}
	return &wire.Answer{CommandWaiting: err == nil}, nil
}

var httpStatuses = map[wire.ErrorCode]int{
	wire.ErrorNoID:         http.StatusBadRequest,
	wire.ErrorUnauthorized: http.StatusUnauthorized,
	wire.ErrorIDInUse:      http.StatusConflict,
	wire.ErrorOtherSandbox: http.StatusForbidden,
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
	http.Error(w, wire.ErrorBody(code, message), httpStatuses[code])
}
