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

// ServeHTTP takes deliveries as JSON. It pays no heed to the path, so it works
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
		refuse(w, err)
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
	if err := r.Admit(request.Context(), id, token); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(request.Context())
	defer cancel()
	defer r.intake.Open(id, func() {
		cancel()
		_ = deadlines.SetReadDeadline(time.Now())
	})()
	body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, wire.MaxDeliveryBytes))
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: cannot read the delivery: %w", ErrInvalid, err)
	}
	delivery, release, err := r.intake.Decode(ctx, id, body, intake.JSON)
	if errors.Is(err, intake.ErrMalformed) {
		err = fmt.Errorf("%w: %w", ErrInvalid, err)
	}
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
	if err = r.AwaitCommand(ctx, id, runner); errors.Is(err, ErrClosed) {
		return nil, err
	}
	return &wire.Answer{CommandWaiting: err == nil}, nil
}

func refuse(w http.ResponseWriter, err error) {
	var tooLarge *http.MaxBytesError
	switch {
	case errors.As(err, &tooLarge):
		http.Error(w, fmt.Sprintf("a delivery may be at most %d bytes long", tooLarge.Limit), http.StatusRequestEntityTooLarge)
	case errors.Is(err, intake.ErrTooLarge):
		http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
	case errors.Is(err, ErrFull):
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	case errors.Is(err, ErrUnauthorized):
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, err.Error(), http.StatusUnauthorized)
	case errors.Is(err, ErrInvalid):
		http.Error(w, err.Error(), http.StatusBadRequest)
	default:
		// The cause is in the hub's log, and is none of the guest's business.
		http.Error(w, "the hub cannot take reports now", http.StatusServiceUnavailable)
	}
}
