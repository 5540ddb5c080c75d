//go:build real

package elasticclaw_test

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/clawguest/clawguest/report/elasticclaw/clawhub"
)

// serveBridge is a claw's /claw/ws. It passes on one prompt at a time, unless holds says to wait.
func serveBridge(claw *clawhub.Claw, holds func() bool) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		conn, err := websocket.Accept(w, request, nil)
		if err != nil {
			return
		}
		ctx, cancel := context.WithCancel(request.Context())
		defer cancel()
		claw.SetConnected(true)
		defer claw.SetConnected(false)
		go func() {
			for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
				// Like the hub, it asks only when it has a prompt to send.
				if !claw.HasPrompt() || holds() {
					continue
				}
				if prompt := claw.NextPrompt(); prompt != "" {
					_ = wsjson.Write(ctx, conn, map[string]any{"type": "message", "payload": map[string]string{"content": prompt}})
				}
			}
		}()
		var reply struct{ Payload struct{ Content string } }
		for wsjson.Read(ctx, conn, &reply) == nil {
			claw.Reply(reply.Payload.Content, strings.Contains(reply.Payload.Content, "plan"))
		}
	}
}
