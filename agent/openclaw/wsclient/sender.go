package wsclient

import (
	"context"

	"github.com/clawguest/clawguest/internal/openclawconfig"
)

// Sender is a short connection that may start a turn. It lacks the scope to abort
// or steer one that another client started.
type Sender struct{ *conn }

// OpenSender connects. ctx covers only that.
func OpenSender(ctx context.Context, endpoint openclawconfig.Endpoint) (*Sender, error) {
	c, err := dial(ctx, endpoint, "operator.read", "operator.write")
	if err != nil {
		return nil, err
	}
	return &Sender{c}, nil
}

// Sessions lists the most recent sessions.
func (s *Sender) Sessions(ctx context.Context) ([]Session, error) {
	answer, err := s.call(ctx, SessionList, listParams())
	return answer.Sessions, err
}

// Send starts a turn, unless the gateway has already seen idempotencyKey.
func (s *Sender) Send(ctx context.Context, session, message, idempotencyKey string) error {
	_, err := s.call(ctx, "sessions.send", object{"key": session, "message": message, "idempotencyKey": idempotencyKey})
	return err
}
