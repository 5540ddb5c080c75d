// Package wsclient talks to OpenClaw's gateway over its WebSocket, on this machine. It
// signs in with the shared secret and no device key, so it creates no pairing and
// cannot disturb claw-bridge's.
package wsclient

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/coder/websocket"

	"github.com/clawguest/clawguest/internal/openclawconfig"
	"github.com/clawguest/clawguest/internal/version"
)

// The range of protocol versions on offer. Fields are read by name, so a newer one
// than the 4 of today is worth trying.
const minProtocol, maxProtocol = 3, 9

// RefusedError is the gateway's refusal of a request.
type RefusedError struct {
	Method string
	// Code is OpenClaw's most specific, such as AUTH_PASSWORD_MISMATCH.
	Code string
}

func (e *RefusedError) Error() string {
	return fmt.Sprintf("the gateway refused %s: %s", e.Method, e.Code)
}

// Credentials reports whether the password or token was at fault.
func (e *RefusedError) Credentials() bool { return strings.HasPrefix(e.Code, "AUTH_") }

type object = map[string]any

// conn is a connection that has signed in.
type conn struct {
	socket  *websocket.Conn
	decoder Decoder
	// sawMalformed limits the log to one malformed frame for each connection.
	sawMalformed bool
}

// ErrSecretUnknown marks the refusal of a gateway whose secret could not be found.
var ErrSecretUnknown = errors.New("the gateway's secret was not found")

// dial connects and signs in, with the spare secret if the first is refused.
func dial(ctx context.Context, endpoint openclawconfig.Endpoint, scopes ...string) (*conn, error) {
	c, err := dialOnce(ctx, endpoint, scopes)
	refusal, refused := errors.AsType[*RefusedError](err)
	switch {
	case refused && endpoint.SecretUnknown:
		return nil, fmt.Errorf("%w: %w", ErrSecretUnknown, err)
	case !refused || !refusal.Credentials() || endpoint.Spare == "":
		return c, err
	case endpoint.Password != "":
		endpoint.Password = endpoint.Spare
	default:
		endpoint.Token = endpoint.Spare
	}
	return dialOnce(ctx, endpoint, scopes)
}

func dialOnce(ctx context.Context, endpoint openclawconfig.Endpoint, scopes []string) (*conn, error) {
	options := &websocket.DialOptions{HTTPClient: endpoint.Client()}
	socket, _, err := websocket.Dial(ctx, endpoint.URL("/"), options) //nolint:bodyclose // Dial closes it.
	if err != nil {
		return nil, fmt.Errorf("cannot reach the gateway: %w", err)
	}
	socket.SetReadLimit(-1)
	c := &conn{socket: socket}
	if err := c.signIn(ctx, endpoint, scopes); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *conn) signIn(ctx context.Context, endpoint openclawconfig.Endpoint, scopes []string) error {
	if _, err := c.await(ctx, func(f *frame) bool { return f.Name == "connect.challenge" }); err != nil {
		return fmt.Errorf("no greeting from the gateway: %w", err)
	}
	auth := object{}
	if endpoint.Password != "" {
		auth["password"] = endpoint.Password
	}
	if endpoint.Token != "" {
		auth["token"] = endpoint.Token
	}
	_, err := c.call(ctx, "connect", object{
		"minProtocol": minProtocol, "maxProtocol": maxProtocol, "role": "operator", "scopes": scopes, "auth": auth,
		// Only this id and mode are granted scopes without a device key.
		"client": object{"id": "gateway-client", "mode": "backend", "displayName": "clawguest", "version": version.Version(), "platform": "linux"},
	})
	return err
}

// Close drops the connection without waiting for a gateway that may be frozen.
func (c *conn) Close() { _ = c.socket.CloseNow() }

// send writes a request. Its id is the method's name, which is enough to match the response.
func (c *conn) send(ctx context.Context, method string, params object) error {
	request, err := json.Marshal(object{"type": "req", "id": method, "method": method, "params": params})
	if err != nil {
		return err
	}
	return c.socket.Write(ctx, websocket.MessageText, request)
}

// call makes a request, and drops the events that arrive before its answer.
func (c *conn) call(ctx context.Context, method string, params object) (Event, error) {
	if err := c.send(ctx, method, params); err != nil {
		return Event{}, fmt.Errorf("cannot send %s: %w", method, err)
	}
	f, err := c.await(ctx, func(f *frame) bool { return f.answers(method) })
	if err != nil {
		return Event{}, fmt.Errorf("no answer to %s: %w", method, err)
	}
	if !f.ok {
		return Event{}, &RefusedError{method, cmp.Or(f.detail, f.code)}
	}
	return f.Event, nil
}

func (f *frame) answers(method string) bool { return f.kind == "res" && f.id == method }

// await returns the next frame that is wanted. It skips one that is not JSON.
func (c *conn) await(ctx context.Context, wanted func(*frame) bool) (frame, error) {
	for {
		_, message, err := c.socket.Reader(ctx)
		if err != nil {
			return frame{}, err
		}
		f, err := c.decoder.frame(message)
		if err != nil && !errors.Is(err, ErrMalformed) {
			return frame{}, err
		}
		if err != nil && !c.sawMalformed {
			c.sawMalformed = true
			log.Printf("cannot decode a frame from the gateway: %v", err)
		}
		if err == nil && wanted(&f) {
			return f, nil
		}
	}
}

func listParams() object {
	return object{"limit": maxSessions, "includeGlobal": true, "includeUnknown": true}
}
