// Claw-bridge plays ElasticClaw's bridge for tests. Like the real one it keeps one
// session, ends a turn at the first "end" or "error", drops the events of a turn that it
// did not start, fails a turn whose gateway goes, and reconnects every 5 s.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

type object = map[string]any

// frame has the fields that matter of the gateway's frames and the hub's.
type frame struct {
	Type, ID, Event string
	OK              bool
	Payload         struct {
		Content, Key, SessionKey, Stream string
		Data                             struct{ Delta, Phase, Error string }
	}
}

const reconnectEvery = 5 * time.Second

type bridge struct {
	// mu guards the rest.
	mu      sync.Mutex
	gateway *websocket.Conn
	session string
	// reply takes the end of the turn in flight, and is nil when there is none.
	reply chan string
	text  strings.Builder
}

func main() {
	ctx := context.Background()
	b := &bridge{}
	session, _ := os.ReadFile(home(".bridge-session"))
	b.session = string(session)
	for b.connect(ctx) != nil {
		time.Sleep(reconnectEvery)
	}
	go func() {
		for range time.Tick(reconnectEvery) {
			_ = b.connect(ctx) // the next tick tries again
		}
	}()
	for ; ; time.Sleep(time.Second) {
		log.Print(b.serveHub(ctx))
	}
}

func home(name string) string { return filepath.Join(os.Getenv("HOME"), name) }

func (b *bridge) serveHub(ctx context.Context) error {
	hub, _, err := websocket.Dial(ctx, os.Getenv("ELASTICCLAW_HUB_URL")+"/claw/ws", nil)
	if err != nil {
		return err
	}
	defer hub.CloseNow() //nolint:errcheck // It has failed by then.
	for {
		var prompt frame
		if err := wsjson.Read(ctx, hub, &prompt); err != nil {
			return err
		}
		if err := wsjson.Write(ctx, hub, object{"type": "message", "payload": object{"content": b.turn(ctx, prompt.Payload.Content)}}); err != nil {
			return err
		}
	}
}

func (b *bridge) turn(ctx context.Context, prompt string) string {
	if err := b.connect(ctx); err != nil {
		return "⚠️ claw-bridge error: gateway reconnect failed"
	}
	reply := make(chan string, 1)
	b.mu.Lock()
	b.reply = reply
	b.text.Reset()
	if b.gateway == nil || send(ctx, b.gateway, "sessions.send", object{"key": b.session, "message": prompt}) != nil {
		b.finish("⚠️ claw-bridge error: gateway disconnected")
	}
	b.mu.Unlock()
	return <-reply
}

// finish ends the turn in flight, if there is one. The caller holds mu.
func (b *bridge) finish(text string) {
	if b.reply != nil {
		b.reply <- text
		b.reply = nil
	}
}

func (b *bridge) connect(ctx context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.gateway != nil {
		return nil
	}
	var config struct {
		Gateway struct {
			Port int
			Auth struct{ Password string }
		}
	}
	text, err := os.ReadFile(home(".openclaw/openclaw.json"))
	if err := errors.Join(err, json.Unmarshal(text, &config)); err != nil {
		return fmt.Errorf("the config must be strict JSON: %w", err)
	}
	conn, _, err := websocket.Dial(ctx, fmt.Sprint("ws://127.0.0.1:", config.Gateway.Port), nil)
	if err != nil {
		return err
	}
	conn.SetReadLimit(-1)
	if err := b.signIn(ctx, conn, config.Gateway.Auth.Password); err != nil {
		return errors.Join(err, conn.CloseNow())
	}
	b.gateway = conn
	go b.read(ctx, conn)
	return nil
}

func (b *bridge) signIn(ctx context.Context, conn *websocket.Conn, password string) error {
	if _, _, err := conn.Read(ctx); err != nil {
		return err
	}
	_, err := call(ctx, conn, "connect", object{
		"minProtocol": 3, "maxProtocol": 9, "role": "operator", "scopes": []string{"operator.admin"}, "auth": object{"password": password},
		"client": object{"id": "gateway-client", "version": "0", "platform": "linux", "mode": "backend"},
	})
	if err != nil || b.session != "" {
		return err
	}
	created, err := call(ctx, conn, "sessions.create", object{"agentId": "main"})
	b.session = created.Payload.Key
	return errors.Join(err, os.WriteFile(home(".bridge-session"), []byte(b.session), 0o600))
}

func (b *bridge) read(ctx context.Context, conn *websocket.Conn) {
	for {
		f, err := next(ctx, conn)
		b.mu.Lock()
		switch p := f.Payload; {
		case err != nil:
			b.gateway = nil
			b.finish("⚠️ claw-bridge error: gateway disconnected")
		case f.Type == "res" && !f.OK:
			b.finish("⚠️ claw-bridge error: sessions.send was refused")
		case f.Event != "agent" || p.SessionKey != b.session || b.reply == nil:
		case p.Stream == "assistant":
			b.text.WriteString(p.Data.Delta)
		case p.Stream == "lifecycle" && p.Data.Phase == "end":
			b.finish(b.text.String())
		case p.Stream == "lifecycle" && p.Data.Phase == "error":
			b.finish("⚠️ claw-bridge error: " + p.Data.Error)
		}
		b.mu.Unlock()
		if err != nil {
			return
		}
	}
}

func next(ctx context.Context, conn *websocket.Conn) (f frame, err error) {
	_, data, err := conn.Read(ctx)
	_ = json.Unmarshal(data, &f) // a field of another type stays empty
	return f, err
}

func send(ctx context.Context, conn *websocket.Conn, method string, params object) error {
	return wsjson.Write(ctx, conn, object{"type": "req", "id": method, "method": method, "params": params})
}

func call(ctx context.Context, conn *websocket.Conn, method string, params object) (f frame, err error) {
	for err = send(ctx, conn, method, params); err == nil && f.ID != method; {
		f, err = next(ctx, conn)
	}
	if err == nil && !f.OK {
		err = errors.New("the gateway refused " + method)
	}
	return f, err
}
