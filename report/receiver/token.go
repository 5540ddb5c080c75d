package receiver

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"

	"github.com/clawguest/clawguest/report/wire"
)

// Token makes the token that is valid for the guest called id and the other runs in its sandbox, and for no other.
func Token(secret, id string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte("clawguest guest token v1\x00" + wire.SandboxID(id)))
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
