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

// RotatingAuthenticator is a [TokenAuthenticator] that also accepts the tokens of a previous secret, unless that is empty.
func RotatingAuthenticator(secret, previous string) func(ctx context.Context, id, token string) (bool, error) {
	return func(ctx context.Context, id, token string) (bool, error) {
		ok, err := TokenAuthenticator(secret)(ctx, id, token)
		if ok || err != nil || previous == "" {
			return ok, err
		}
		return TokenAuthenticator(previous)(ctx, id, token)
	}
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
	ok, err := r.options.Authenticate(ctx, wire.SandboxID(id), token)
	if err != nil {
		r.options.Logger.Error("cannot authenticate a guest", "guest", id, "error", err)
		r.excuse(id)
		return fmt.Errorf("cannot authenticate: %w", err)
	}
	if !ok {
		r.metrics.refusedTokens.Inc()
		r.logRefusal(id, "refused a guest's token; if the secret has changed, put the old one in CLAWGUEST_HUB_SECRET_PREVIOUS, or repeat the guest's clawguest run --detach with a new token")
		return ErrUnauthorized
	}
	return nil
}

// logRefusal is bounded in rate, since anyone can send a wrong token.
func (r *Receiver) logRefusal(id, message string) {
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
		r.options.Logger.Warn(message, "guest", id)
	}
}
