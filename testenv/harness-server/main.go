// Harness-server stands in for the program of that name in Centaur's sandboxes, which is written in Rust.
// It reads one prompt a line from stdin, starts an agent for the first, and prints app-server's notifications.
//
//	harness-server [codex | claude-code | amp]
//
// CODEX_BIN, CLAUDE_BIN and AMP_BIN name the agents' programs. For amp it uses Claude Code's flags, so that Claude Code
// under another name can play an agent that clawguest does not know. Interrupts and attachments are left out.
package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strings"
)

type object = map[string]any

// harness runs prompts with one kind of agent.
type harness interface {
	// prompt returns once the turn has ended. An error is a failure that no notification has shown.
	prompt(text string) error
	// thread is the id that such an error is given.
	thread() string
}

func main() {
	var h harness
	switch name := append(os.Args[1:], "codex")[0]; name {
	case "codex":
		h = &codex{}
	case "claude-code", "claude":
		h = newTranslator("claude-code", "ClaudeCode", cmp.Or(os.Getenv("CLAUDE_BIN"), "claude"))
	case "amp":
		h = newTranslator("amp", "Amp", cmp.Or(os.Getenv("AMP_BIN"), "amp"))
	case "--version":
		fmt.Println("harness-server 0.0.0")
		return
	default:
		fmt.Fprintln(os.Stderr, "harness-server: unknown subcommand", name)
		os.Exit(2)
	}
	for input := bufio.NewReader(os.Stdin); ; {
		line, err := input.ReadBytes('\n')
		if err != nil {
			return
		}
		text, err := readPrompt(line)
		if err != nil {
			printError(h.thread(), "input", "invalid blocks-mode input: "+err.Error())
		} else if err := h.prompt(text); err != nil {
			printError(h.thread(), "turn", err.Error())
		}
	}
}

// readPrompt returns the text of a line such as {"type":"user","message":{"content":[{"type":"text","text":"Go."}]}}.
func readPrompt(line []byte) (string, error) {
	var input struct {
		Type, Text string
		Message    struct{ Content []block }
	}
	if err := json.Unmarshal(line, &input); err != nil {
		return "", err
	}
	if input.Type != "user" {
		return "", fmt.Errorf("unsupported type %q", input.Type)
	}
	var texts []string
	for _, b := range input.Message.Content {
		texts = append(texts, b.Text)
	}
	return cmp.Or(strings.Join(texts, "\n"), input.Text), nil
}

func notify(method string, params object) {
	if json.NewEncoder(os.Stdout).Encode(object{"method": method, "params": params}) != nil {
		os.Exit(1)
	}
}

// turnError is an error with no kind, which is all that the real program gives.
func turnError(message string) object {
	return object{"message": message, "codexErrorInfo": nil, "additionalDetails": nil}
}

func printError(thread, turn, message string) {
	notify("error", object{"error": turnError(message), "willRetry": false, "threadId": thread, "turnId": turn})
}
