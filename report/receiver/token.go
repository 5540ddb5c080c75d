package receiver

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/clawguest/clawguest/report/wire"
)

// Token makes the token that is valid for the guest called id, and for no other.
func Token(secret, id string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte("clawguest guest token v1\x00" + id))
	return "cg1_" + hex.EncodeToString(mac.Sum(nil))
}

// TokenAuthenticator is an [Options].Authenticate that accepts what [Token] makes
// from secret. With an empty secret, which anyone could guess, it accepts nothing.
func TokenAuthenticator(secret string) func(ctx context.Context, id, token string) (bool, error) {
	return func(_ context.Context, id, token string) (bool, error) {
		if secret == "" {
			return false, errors.New("the secret for guests' tokens is empty")
		}
		return hmac.Equal([]byte(token), []byte(Token(secret, id))), nil
	}
}

// Admit checks a guest's credentials. A transport calls it before each
// [Receiver.Deliver] and before [Receiver.AwaitCommand].
func (r *Receiver) Admit(ctx context.Context, id, token string) error {
	if err := wire.CheckName(id); err != nil {
		return fmt.Errorf("%w: the guest's id in %s %w", ErrInvalid, wire.IDHeader, err)
	}
	ok, err := r.options.Authenticate(ctx, id, token)
	if err != nil {
		r.options.Logger.Error("cannot authenticate a guest", "guest", id, "error", err)
		r.excuse(id)
		return fmt.Errorf("cannot authenticate: %w", err)
	}
	if !ok {
		r.logRefusal(id)
		return ErrUnauthorized
	}
	return nil
}

// logRefusal is bounded in rate, since anyone can send a wrong token.
func (r *Receiver) logRefusal(id string) {
	const burst, quiet = 20, time.Minute
	r.mu.Lock()
	now := time.Now()
	if now.Sub(r.refusedSince) > quiet {
		r.refused, r.refusedSince = nil, now
	}
	fresh := len(r.refused) < burst && !slices.Contains(r.refused, id)
	if fresh {
		r.refused = append(r.refused, id)
	}
	r.mu.Unlock()
	if fresh {
		r.options.Logger.Warn("refused a guest's token; if the secret has changed, repeat its clawguest run --detach with the new token", "guest", id)
	}
}
