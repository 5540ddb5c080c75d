package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/clawguest/clawguest/testenv"
)

// Frame is an event as it arrived.
type Frame struct {
	At   time.Time
	JSON json.RawMessage
}

// Client drives a gateway as an operator would. It shares no code with the guest's
// own client, which it is there to test. It is safe for concurrent use.
type Client struct {
	conn *websocket.Conn
	// closed is closed when the connection ends, after err is set.
	closed chan struct{}
	err    error

	mu      sync.Mutex
	pending map[string]chan response
	calls   int
	events  []Frame

	// listing guards the rest: the latest session list, and when it was asked for.
	listing             sync.Mutex
	listed              []sessionRow
	listedAt, restUntil time.Time
}

type response struct {
	Type, ID       string
	OK             bool
	Payload, Error json.RawMessage
}

// Connect waits for the gateway to be ready, and connects with the secret that the
// config holds now. The connection does not outlive a restart of the gateway.
func (h *Home) Connect(t testing.TB) *Client {
	t.Helper()
	h.WaitReady(t)
	auth := h.Config(t)["gateway"].(object)["auth"].(object)
	mode := auth["mode"].(string)
	var c *Client
	// A gateway that is busy with its start drops a handshake now and then.
	testenv.Eventually(t, func() (err error) {
		c, err = dial(h.Port, object{mode: auth[mode]})
		return err
	})
	t.Cleanup(c.close)
	return c
}

func dial(port int, auth object) (*Client, error) {
	ctx, cancel := context.WithTimeout(context.Background(), testenv.Patience)
	defer cancel()
	options := &websocket.DialOptions{HTTPClient: &http.Client{Transport: &http.Transport{}}}
	conn, _, err := websocket.Dial(ctx, fmt.Sprintf("ws://127.0.0.1:%d", port), options) //nolint:bodyclose // Dial closes it.
	if err != nil {
		return nil, err
	}
	conn.SetReadLimit(-1)
	if _, _, err := conn.Read(ctx); err != nil {
		return nil, fmt.Errorf("no challenge from the gateway: %w", err)
	}
	c := &Client{conn: conn, closed: make(chan struct{}), pending: map[string]chan response{}}
	go c.read()
	err = c.Call("connect", object{
		"minProtocol": 3, "maxProtocol": 9, "role": "operator", "scopes": []string{"operator.admin"}, "auth": auth,
		// Without this, 2026.9.6 does not take the client for one that can approve a command.
		"caps":   []string{"exec-approvals"},
		"client": object{"id": "gateway-client", "version": "0", "platform": "linux", "mode": "backend"},
	}, nil)
	if err == nil {
		err = c.Call("sessions.subscribe", object{}, nil)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *Client) close() {
	_ = c.conn.CloseNow()
	<-c.closed
}

func (c *Client) read() {
	defer close(c.closed)
	for {
		var data []byte
		_, data, c.err = c.conn.Read(context.Background())
		if c.err != nil {
			return
		}
		var frame response
		c.err = json.Unmarshal(data, &frame)
		if c.err != nil {
			return
		}
		c.mu.Lock()
		if frame.Type == "event" {
			c.events = append(c.events, Frame{time.Now(), data})
		} else if waiting := c.pending[frame.ID]; waiting != nil {
			delete(c.pending, frame.ID)
			waiting <- frame
		}
		c.mu.Unlock()
	}
}

// Call makes a request, and decodes the answer into result unless that is nil.
func (c *Client) Call(method string, params map[string]any, result any) error {
	answer := make(chan response, 1)
	c.mu.Lock()
	c.calls++
	id := strconv.Itoa(c.calls)
	c.pending[id] = answer
	c.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.Background(), testenv.Patience)
	defer cancel()
	if err := wsjson.Write(ctx, c.conn, object{"type": "req", "id": id, "method": method, "params": params}); err != nil {
		return fmt.Errorf("cannot send %s: %w", method, err)
	}
	select {
	case frame := <-answer:
		if !frame.OK {
			return fmt.Errorf("the gateway refused %s: %s", method, frame.Error)
		}
		if result == nil {
			return nil
		}
		return json.Unmarshal(frame.Payload, result)
	case <-c.closed:
		return fmt.Errorf("no answer to %s: %w", method, c.err)
	case <-ctx.Done():
		return fmt.Errorf("no answer to %s: %w", method, ctx.Err())
	}
}

// Events returns every event so far, of every session.
func (c *Client) Events() []Frame {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.events)
}
