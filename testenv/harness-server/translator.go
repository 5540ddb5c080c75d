package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"
)

// translator runs an agent that prints Claude Code's events, and prints app-server's in their place. It drops
// retries, and all of an error but its text. After the agent's death, the next prompt resumes the session.
type translator struct {
	// name stands in place of a version, and title is the agent's name in errors.
	name, title, program string
	child                *child
	threadID, turnID     string
	// session is the agent's, once it has named one.
	session string
	// items are those that the turn has completed, and calls the commands that are running.
	items []object
	calls map[string]object
}

// event is what matters of a line of the agent's.
type event struct {
	Type, Result string
	SessionID    string `json:"session_id"`
	IsError      bool   `json:"is_error"`
	Errors       []string
	Message      struct{ Content []block }
}

type block struct {
	Type, Text, ID string
	Input          struct{ Command string }
	Call           string `json:"tool_use_id"`
	IsError        bool   `json:"is_error"`
	Content        json.RawMessage
}

func newTranslator(name, title, program string) *translator {
	return &translator{name: name, title: title, program: program, threadID: uuid.NewString()}
}

func (t *translator) thread() string { return t.threadID }

func (t *translator) prompt(text string) error {
	if t.turnID == "" {
		notify("thread/started", object{"thread": object{"id": t.threadID, "cliVersion": t.name}})
	}
	t.turnID, t.items, t.calls = "turn-"+uuid.NewString(), []object{}, map[string]object{}
	turn := object{"id": t.turnID, "items": t.items, "status": "inProgress", "error": nil}
	notify("turn/started", object{"threadId": t.threadID, "turn": turn})
	t.show(object{"type": "userMessage", "id": uuid.NewString(), "content": []object{{"type": "text", "text": text}}})

	failure, err := t.run(text)
	if err != nil {
		t.child, failure = nil, err.Error()
		printError(t.threadID, t.turnID, failure)
	}
	turn["items"], turn["status"] = t.items, "completed"
	if failure != "" {
		turn["status"], turn["error"] = "failed", turnError(failure)
	}
	notify("turn/completed", object{"threadId": t.threadID, "turn": turn})
	return nil
}

// run returns the text of the agent's own error, if any. An error says that there is no agent.
func (t *translator) run(text string) (failure string, err error) {
	if err := t.ensureChild(); err != nil {
		return "", err
	}
	if err := t.child.send(object{"type": "user", "message": object{"role": "user", "content": text}}); err != nil {
		return "", err
	}
	for {
		var e event
		if t.child.receive(&e) == nil {
			return "", fmt.Errorf("%s exited with status %s", t.title, t.child.wait())
		}
		if e.SessionID != "" {
			t.session = e.SessionID
		}
		for _, b := range e.Message.Content {
			t.translate(e.Type, b)
		}
		switch {
		case e.Type == "result" && e.IsError:
			return e.Result + strings.Join(e.Errors, "; "), nil
		case e.Type == "result":
			return "", nil
		}
	}
}

func (t *translator) ensureChild() error {
	if t.child != nil && !t.child.hasEnded() {
		return nil
	}
	if t.child != nil {
		t.child.wait()
	}
	session := []string{"--session-id", t.threadID}
	if t.session != "" {
		session = []string{"--resume", t.session}
	}
	flags := strings.Fields("--print --input-format stream-json --output-format stream-json --verbose --include-partial-messages --dangerously-skip-permissions")
	started, err := start(t.program, slices.Concat(flags, session)...)
	if err != nil {
		return fmt.Errorf("failed to spawn harness command: %w", err)
	}
	t.child = started
	return nil
}

func (t *translator) translate(role string, b block) {
	switch call := t.calls[b.Call]; {
	case role == "assistant" && b.Type == "text":
		t.show(object{"type": "agentMessage", "id": uuid.NewString(), "text": b.Text})
	case b.Type == "tool_use":
		t.calls[b.ID] = object{"type": "commandExecution", "id": b.ID, "command": b.Input.Command, "status": "inProgress"}
		t.notifyItem("item/started", t.calls[b.ID])
	case b.Type == "tool_result" && call != nil:
		call["status"], call["exitCode"], call["aggregatedOutput"] = "completed", 0, string(b.Content)
		if b.IsError {
			call["status"], call["exitCode"] = "failed", 1
		}
		t.complete(call)
	}
}

// show prints an item that is whole from its start.
func (t *translator) show(item object) {
	t.notifyItem("item/started", item)
	t.complete(item)
}

func (t *translator) complete(item object) {
	t.items = append(t.items, item)
	t.notifyItem("item/completed", item)
}

func (t *translator) notifyItem(method string, item object) {
	notify(method, object{"threadId": t.threadID, "turnId": t.turnID, "item": item})
}
