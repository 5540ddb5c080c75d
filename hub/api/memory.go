package api

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/clawguest/clawguest/report/operator"
	"github.com/clawguest/clawguest/report/room"
)

// This file bounds the memory of all answers together. A request takes room for the largest answer that its
// route can give, and keeps only what the real one needs while the client reads that.

const (
	answerRoom = 52 << 20
	// listRoom is about the most that a page of statuses or a sandbox's history takes, decoded and encoded again.
	// guestRoom is the same for one status. Three lists leave room for that, and leave SQLite a connection for writing.
	listRoom  = 16 << 20
	guestRoom = 2 << 20
	// roomWait is less than the time after which the page gives up.
	roomWait = 10 * time.Second
	// maxBody is more than any route takes, so that each refuses a longer body in its own words.
	maxBody = 8 << 10
)

// answer is a request's writer, with its share of the room.
type answer struct {
	http.ResponseWriter
	room  *room.Room
	bytes int
	share *room.Share
}

type answerKey struct{}

// withRoom calls handle once there is room for that many bytes.
func withRoom(answers *room.Room, size int, handle operator.Handler) operator.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		// The body comes first, so that a slow sender holds no room.
		body, err := io.ReadAll(io.LimitReader(r.Body, maxBody))
		if err != nil {
			return operator.Errorf(http.StatusBadRequest, "the request's body did not arrive whole; send it again")
		}
		a := &answer{ResponseWriter: w, room: answers, bytes: size}
		if err := a.enter(r.Context()); err != nil {
			return err
		}
		defer func() { a.share.Release() }()
		r = r.WithContext(context.WithValue(r.Context(), answerKey{}, a))
		r.Body = io.NopCloser(bytes.NewReader(body))
		return handle(a, r)
	}
}

func (a *answer) enter(ctx context.Context) error {
	share, err := a.room.Take(ctx, a.bytes)
	if errors.Is(err, room.ErrBusy) {
		a.Header().Set("Retry-After", "1")
		return operator.Errorf(http.StatusServiceUnavailable, "%v", err)
	}
	if err == nil {
		a.share = share
	}
	return err
}

// withoutRoom gives a request's room to others while it waits.
func withoutRoom(ctx context.Context, wait func()) error {
	a := ctx.Value(answerKey{}).(*answer)
	a.share.Release()
	wait()
	return a.enter(ctx)
}

// Write takes the whole body. The value that it was made from may still be in memory beside it.
func (a *answer) Write(body []byte) (written int, err error) {
	write := func() (err error) {
		written, err = a.ResponseWriter.Write(body)
		return err
	}
	err = a.share.Transfer(2*len(body), write, func() { _ = http.NewResponseController(a.ResponseWriter).SetWriteDeadline(time.Now()) })
	return written, err
}
