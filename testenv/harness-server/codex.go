package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
)

// codex passes on the notifications of one app-server. Once that has been initialised it is never
// started again, so after its death every prompt fails.
type codex struct {
	child    *child
	requests int
	threadID string
}

// message is what matters of a line of app-server's.
type message struct {
	ID     *int
	Method string
	Error  json.RawMessage
	Result struct{ Thread struct{ ID string } }
	Params struct{ ThreadID string }
}

func (c *codex) thread() string { return cmp.Or(c.threadID, "codex") }

func (c *codex) prompt(text string) error {
	if c.child == nil {
		if err := c.initialise(); err != nil {
			return err
		}
	}
	if c.threadID == "" {
		here, _ := os.Getwd()
		answer, err := c.call("thread/start", object{"cwd": here, "approvalPolicy": "never", "sandbox": "danger-full-access"})
		if err != nil {
			return err
		}
		c.threadID = answer.Result.Thread.ID
	}
	if _, err := c.call("turn/start", object{"threadId": c.threadID, "input": []object{{"type": "text", "text": text}}}); err != nil {
		return err
	}
	_, err := c.forwardUntil(func(m message) bool { return m.Method == "turn/completed" && m.Params.ThreadID == c.threadID })
	return err
}

func (c *codex) initialise() error {
	program := cmp.Or(os.Getenv("CODEX_BIN"), "codex")
	started, err := start(program, "app-server", "--listen", "stdio://")
	if err != nil {
		return fmt.Errorf("failed to spawn %s app-server: %w", program, err)
	}
	c.child = started
	_, err = c.call("initialize", object{"clientInfo": object{"name": "stand-in", "version": "0.0.0"}})
	if err != nil {
		_ = started.cmd.Process.Kill()
		started.wait()
		c.child = nil
	}
	return err
}

// call makes a request, and passes on the notifications that come before its answer.
func (c *codex) call(method string, params object) (message, error) {
	c.requests++
	if err := c.child.send(object{"id": c.requests, "method": method, "params": params}); err != nil {
		return message{}, err
	}
	answer, err := c.forwardUntil(func(m message) bool { return m.Method == "" && m.ID != nil && *m.ID == c.requests })
	if err == nil && answer.Error != nil {
		err = fmt.Errorf("request %d failed: %s", c.requests, answer.Error)
	}
	return answer, err
}

func (c *codex) forwardUntil(last func(message) bool) (message, error) {
	for {
		var m message
		line := c.child.receive(&m)
		if line == nil {
			return m, errors.New("codex app-server exited with status " + c.child.wait())
		}
		if m.ID == nil {
			_, _ = os.Stdout.Write(line)
		}
		if last(m) {
			return m, nil
		}
	}
}
