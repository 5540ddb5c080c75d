package receiver

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// FleetToken describes a token that serves every id with a prefix.
type FleetToken struct {
	// Serial tells this token from every other, and is what revokes it. It is no secret.
	Serial string
	Prefix string
	// Expires is zero for a token that never does. It is kept to the second.
	Expires time.Time
}

const fleetTokenStart = "cgf1_"

// fleetTokenShape matches the signed part, with the serial, the expiry and the prefix in it, and then the signature.
var fleetTokenShape = regexp.MustCompile(`^(` + fleetTokenStart + `([0-9a-f]{16})_([0-9]{1,18})_((?:[0-9a-f]{2})+))_([0-9a-f]{64})$`)

// NewFleetToken makes a token, different each time, for the ids that start with prefix. With a zero time it never expires.
func NewFleetToken(secret, prefix string, expires time.Time) string {
	var serial [8]byte
	_, _ = rand.Read(serial[:]) // It never fails.
	var seconds int64
	if !expires.IsZero() {
		seconds = max(expires.Unix(), 1)
	}
	signed := fmt.Sprintf("%s%x_%d_%x", fleetTokenStart, serial, seconds, prefix)
	return signed + "_" + fleetSignature(secret, signed)
}

func fleetSignature(secret, signed string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte("clawguest fleet token v1\x00" + signed))
	return hex.EncodeToString(mac.Sum(nil))
}

// ParseFleetToken reads what a token says of itself. It does not check that the token is genuine.
func ParseFleetToken(token string) (FleetToken, error) {
	parts := fleetTokenShape.FindStringSubmatch(token)
	if parts == nil {
		return FleetToken{}, errors.New("it is not a whole fleet token")
	}
	// The pattern lets through only what these two can read.
	seconds, _ := strconv.ParseInt(parts[3], 10, 64)
	prefix, _ := hex.DecodeString(parts[4])
	parsed := FleetToken{Serial: parts[2], Prefix: string(prefix)}
	if seconds != 0 {
		parsed.Expires = time.Unix(seconds, 0).UTC()
	}
	return parsed, nil
}

// FleetAuthenticator accepts what [NewFleetToken] makes from secret, or from previous unless that is empty.
// revoked reports whether the token with a serial has been revoked, and may be nil.
func FleetAuthenticator(secret, previous string, revoked func(serial string) bool) Authenticator {
	return func(_ context.Context, token string) (Grant, error) {
		if !strings.HasPrefix(token, fleetTokenStart) {
			return Grant{}, nil
		}
		parsed, err := ParseFleetToken(token)
		switch {
		case err != nil:
			return Grant{}, fmt.Errorf("%w: %w", ErrUnauthorized, err)
		case !isSignedWith(secret, token) && !isSignedWith(previous, token):
			return Grant{}, fmt.Errorf("%w: it was not made from this hub's secret", ErrUnauthorized)
		case revoked != nil && revoked(parsed.Serial):
			return Grant{}, fmt.Errorf("%w: the fleet token %s has been revoked", ErrUnauthorized, parsed.Serial)
		case !parsed.Expires.IsZero() && !time.Now().Before(parsed.Expires):
			return Grant{}, fmt.Errorf("%w: the fleet token %s expired at %s", ErrUnauthorized, parsed.Serial, parsed.Expires.Format(time.RFC3339))
		default:
			return Grant{Prefix: parsed.Prefix}, nil
		}
	}
}

// isSignedWith takes a token that has been parsed. It is false for an empty secret, which anyone could guess.
func isSignedWith(secret, token string) bool {
	end := strings.LastIndexByte(token, '_')
	return secret != "" && hmac.Equal([]byte(token[end+1:]), []byte(fleetSignature(secret, token[:end])))
}
