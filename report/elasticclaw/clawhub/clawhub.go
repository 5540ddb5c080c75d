// Package clawhub plays ElasticClaw's hub for tests: a claw's record, its chat, the queue
// of prompts to its bridge, and the rules that the hub applies to text. It is not Go API.
package clawhub

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/clawguest/clawguest/report/elasticclaw"
)

// The tokens of a user who may do anything, and of one who may only look.
const (
	UserToken   = "user-token"
	ViewerToken = "viewer-token"
)

// The roles in a chat. A notice is not sent to the agent, and the hub's own prompt is.
const (
	User   = "user"
	Agent  = "claw"
	Notice = "notice"
	Prompt = "hub"
)

// Row is one row of a chat.
type Row struct{ Role, Text string }

// Claw is one claw. It is safe for concurrent use.
type Claw struct {
	mu         sync.Mutex
	state      elasticclaw.Claw
	chat       []Row
	queue      []string
	stopReason string
	wantsPlan  bool
	Sandbox    Sandbox
	// Before, if set, is called with the name of each method of [elasticclaw.Claws] that
	// changes the claw. It may block, and its error fails the call.
	Before func(method string) error
}

// Hub is an [elasticclaw.Claws] and an [elasticclaw.Workflows].
type Hub map[string]*Claw

// Update changes how the hub sees the claw.
func (c *Claw) Update(change func(*elasticclaw.Claw)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.state)
}

// State is how the hub sees the claw.
func (c *Claw) State() (state elasticclaw.Claw) {
	c.Update(func(claw *elasticclaw.Claw) { state = *claw })
	return state
}

// Chat lists the texts of those roles, oldest first.
func (c *Claw) Chat(roles ...string) (texts []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, row := range c.chat {
		if slices.Contains(roles, row.Role) {
			texts = append(texts, row.Text)
		}
	}
	return texts
}

// StopReason is empty unless the claw has been stopped.
func (c *Claw) StopReason() (reason string) {
	c.Update(func(*elasticclaw.Claw) { reason = c.stopReason })
	return reason
}

// Post adds a row to the chat, and queues it for the bridge if it is a prompt.
func (c *Claw) Post(role, text string) {
	c.Update(func(*elasticclaw.Claw) {
		c.chat = append(c.chat, Row{role, text})
		if role == User || role == Prompt {
			c.queue = append(c.queue, text)
		}
	})
}

// HasPrompt reports whether [Claw.NextPrompt] would give one.
func (c *Claw) HasPrompt() (has bool) {
	c.Update(func(claw *elasticclaw.Claw) { has = !claw.Busy && len(c.queue) > 0 })
	return has
}

// NextPrompt gives the bridge the oldest prompt in the queue, or "" while the claw is busy.
func (c *Claw) NextPrompt() (prompt string) {
	c.Update(func(claw *elasticclaw.Claw) {
		if !claw.Busy && len(c.queue) > 0 {
			prompt, c.queue = c.queue[0], c.queue[1:]
			claw.Busy, claw.LastPrompt = true, prompt
		}
	})
	return prompt
}

// SetConnected records that the bridge has come or gone.
func (c *Claw) SetConnected(connected bool) {
	c.Update(func(claw *elasticclaw.Claw) {
		claw.Connected, claw.Busy = connected, false
		if claw.Status != "error" {
			claw.Status = map[bool]string{true: "connected", false: "offline"}[connected]
		}
	})
}

// Auth admits the two users' tokens, as the hub's own middleware would.
func Auth(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		if token := bearer(request); token != UserToken && token != ViewerToken {
			http.Error(w, "unauthorized", http.StatusUnauthorized)
			return
		}
		next(w, request)
	}
}

func bearer(request *http.Request) string {
	return strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer ")
}

// Claw implements [elasticclaw.Claws].
func (h Hub) Claw(_ context.Context, id string) (elasticclaw.Claw, error) {
	if h[id] == nil {
		return elasticclaw.Claw{}, nil
	}
	return h[id].State(), nil
}

// Allow implements [elasticclaw.Claws].
func (h Hub) Allow(request *http.Request, id string, act bool) bool {
	return h[id] != nil && (!act || bearer(request) == UserToken)
}

func (h Hub) do(id, method string, change func(*Claw)) error {
	c := h[id]
	if c.Before != nil {
		if err := c.Before(method); err != nil {
			return err
		}
	}
	change(c)
	return nil
}

// Record implements [elasticclaw.Claws].
func (h Hub) Record(_ context.Context, id, diagnostic string) error {
	return h.do(id, "Record", func(c *Claw) { c.Update(func(claw *elasticclaw.Claw) { claw.Diagnostic = diagnostic }) })
}

// Notify implements [elasticclaw.Claws].
func (h Hub) Notify(_ context.Context, id, text string) error {
	return h.do(id, "Notify", func(c *Claw) { c.Post(Notice, text) })
}

// Prompt implements [elasticclaw.Claws].
func (h Hub) Prompt(_ context.Context, id, text string) error {
	return h.do(id, "Prompt", func(c *Claw) { c.Post(Prompt, text) })
}

// Stop implements [elasticclaw.Claws].
func (h Hub) Stop(_ context.Context, id, reason string) error {
	return h.do(id, "Stop", func(c *Claw) {
		c.Update(func(claw *elasticclaw.Claw) { claw.Status, claw.Diagnostic, c.stopReason = "error", reason, reason })
	})
}

// Replaces reports whether the hub gives a workflow run a new sandbox after a stop with
// that reason. It looks for phrases, and the first rule that has one decides.
func Replaces(reason string) bool {
	for _, rule := range []struct {
		phrases  string
		replaces bool
	}{
		{"provider lost|vm not found", true},
		{`template "|template '| is not configured|provider "|unknown provider|secret_ref`, false},
		{"provisioning failed|bootstrap failed|workspace incomplete|agent unresponsive", true},
	} {
		if slices.ContainsFunc(strings.Split(rule.phrases, "|"), func(phrase string) bool { return strings.Contains(strings.ToLower(reason), phrase) }) {
			return rule.replaces
		}
	}
	return false
}

// Clip is what the hub keeps of a failed command's output: the first four lines of the last 1,200 bytes.
func Clip(output string) string {
	lines := strings.Split(strings.TrimSpace(output[max(0, len(output)-1200):]), "\n")
	return strings.Join(lines[:min(len(lines), 4)], "\n")
}
