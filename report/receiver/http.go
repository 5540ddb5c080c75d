package receiver

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/clawguest/clawguest/report/receiver/internal/intake"
	"github.com/clawguest/clawguest/report/room"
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
	delivery, release, err := r.receive(ctx, caller.Group(), request, func() { _ = deadlines.SetReadDeadline(time.Now()) })
	if err != nil && ctx.Err() != nil && !errors.Is(err, room.ErrBusy) {
		return nil, ctx.Err()
	}
	if err != nil {
		err = r.Refuse(id, err)
		// A client that is still sending would see a broken connection, and not the refusal.
		_, _ = io.CopyN(io.Discard, request.Body, wire.MaxDeliveryBytes+1)
		return nil, err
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

// receive reads and decodes a request's delivery.
func (r *Receiver) receive(ctx context.Context, group string, request *http.Request, interrupt func()) (*wire.Delivery, func(), error) {
	// One byte more than the limit shows that a body is too large.
	source := io.LimitReader(request.Body, wire.MaxDeliveryBytes+1)
	var data bytes.Buffer
	readUpTo := func(size int) ([]byte, error) {
		data.Grow(size + bytes.MinRead)
		if _, err := data.ReadFrom(io.LimitReader(source, int64(size)+1)); err != nil {
			return nil, fmt.Errorf("%w: cannot read the delivery: %w", ErrInvalid, err)
		}
		return data.Bytes(), nil
	}
	size := int(min(request.ContentLength, wire.MaxDeliveryBytes+1))
	if size <= 0 {
		// The length is not known, and the start shows whether it is small.
		start, err := readUpTo(intake.Small)
		if err != nil {
			return nil, nil, err
		}
		if size = len(start); size > intake.Small {
			size = wire.MaxDeliveryBytes
		}
	}
	return r.intake.Receive(ctx, group, intake.Body{Format: intake.JSON, Size: size, Read: func() ([]byte, error) { return readUpTo(size) }, Interrupt: interrupt})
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
	if errors.Is(err, room.ErrBusy) {
		w.Header().Set("Retry-After", "1")
	}
	http.Error(w, wire.ErrorBody(code, message), httpStatuses[code])
}
