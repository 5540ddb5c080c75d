package receiver

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/clawguest/clawguest/report/wire"
)

// Authenticator checks one kind of token that says by itself whom it speaks for. It is asked about every
// delivery, from many goroutines, so one that needs the network should remember its answers.
//
//   - For a token of another kind it returns the zero Grant and nil, and the next authenticator is asked.
//   - It refuses a token with an error that wraps [ErrUnauthorized]. The guest is told that error's text.
//   - Any other error means that it cannot tell now. The guest tries again, and does not count as silent meanwhile.
type Authenticator func(ctx context.Context, token string) (Grant, error)

// Grant is what a valid token allows. One of ID and Prefix is set.
type Grant struct {
	// ID is the one sandbox that the token speaks for, together with the runs beside its first.
	ID string
	// Prefix marks a token that many sandboxes share, and serves every id that starts with it. Each of
	// them can then write only the history that it began, and cannot take an id from a run that is alive.
	Prefix string
	// Labels are facts about the sandbox that the authenticator has verified. The receiver does not modify the map.
	Labels map[string]string
}

// allows returns an error unless the grant is for that sandbox.
func (g Grant) allows(sandbox string) error {
	switch {
	case g.ID != "" && g.ID != sandbox:
		return fmt.Errorf("%w: it is for %s; set CLAWGUEST_ID to that, or leave it out", ErrUnauthorized, g.ID)
	case !strings.HasPrefix(sandbox, g.Prefix):
		return fmt.Errorf("%w: it is for the ids that start with %s", ErrUnauthorized, g.Prefix)
	default:
		return nil
	}
}

// authenticate returns what token allows, if it may speak for id.
func (o *Options) authenticate(ctx context.Context, id, token string) (Grant, error) {
	sandbox := wire.SandboxID(id)
	for _, authenticator := range o.Authenticators {
		grant, err := authenticator(ctx, token)
		if err != nil {
			return Grant{}, err
		}
		if grant.ID != "" || grant.Prefix != "" {
			return grant, grant.allows(sandbox)
		}
	}
	if o.Authenticate == nil {
		return Grant{}, ErrUnauthorized
	}
	valid, err := o.Authenticate(ctx, sandbox, token)
	if err == nil && !valid {
		err = ErrUnauthorized
	}
	return Grant{ID: sandbox}, err
}

// errSharedToken refuses a shared token to a transport that would not pass its limits on to Deliver.
var errSharedToken = errors.New("it is shared by a fleet, which needs a transport that uses Receiver.Identify")
