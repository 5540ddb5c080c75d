package wsclient

import (
	"context"

	"github.com/clawguest/clawguest/internal/openclawconfig"
)

// Observer sees the events of every session. Its scope lets it change nothing.
type Observer struct{ *conn }

// Observe connects and subscribes. ctx covers only that.
func Observe(ctx context.Context, endpoint openclawconfig.Endpoint) (*Observer, error) {
	c, err := dial(ctx, endpoint, "operator.read")
	if err != nil {
		return nil, err
	}
	if _, err := c.call(ctx, "sessions.subscribe", object{}); err != nil {
		c.Close()
		return nil, err
	}
	return &Observer{c}, nil
}

// Next waits for an event or an answer. After an error the connection is over.
func (o *Observer) Next(ctx context.Context) (Event, error) {
	f, err := o.await(ctx, func(f *frame) bool {
		return f.kind == "event" || f.answers(SessionList) || f.answers(History) || f.answers(Approvals)
	})
	if f.kind == "res" {
		f.Name, f.Refused = f.id, !f.ok
	}
	return f.Event, err
}

// AskSessions asks for a [SessionList] event, which so arrives in order with the
// others. It may be called while Next waits.
func (o *Observer) AskSessions(ctx context.Context) error {
	return o.send(ctx, SessionList, listParams())
}

// AskHistory asks for a [History] event about one session, like [Observer.AskSessions].
func (o *Observer) AskHistory(ctx context.Context, session string) error {
	return o.send(ctx, History, object{"sessionKey": session, "limit": maxHistory})
}

// AskApprovals asks the guard plugin for an [Approvals] event, like [Observer.AskSessions].
func (o *Observer) AskApprovals(ctx context.Context) error { return o.send(ctx, Approvals, object{}) }
