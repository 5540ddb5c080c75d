// Package acp is the stream format of the Agent Client Protocol, in its versions 1 and 2: JSON-RPC
// in both directions, between a client and any agent. It follows the protocol's schema, and uses
// what it knows of single agents only to find their processes and to sharpen a cause.
package acp

import (
	"bytes"
	"strings"

	"github.com/clawguest/clawguest/agent/stream"
	"github.com/clawguest/clawguest/internal/jsonscan"
)

// protocol is the format's name for --final-event-format.
const protocol = "acp"

// The names in a status of the agents whose own words are read.
const (
	claudeAgent = "claude-agent-acp"
	codexAgent  = "codex-acp"
	geminiAgent = "gemini-cli"
	openCode    = "opencode"
)

// knownAgents maps what agents call themselves, in lower case and without an npm scope, to their names in a status.
// Any other name is text of the agent's, and is not reported.
var knownAgents = map[string]string{
	claudeAgent: claudeAgent, "claude-code-acp": claudeAgent, codexAgent: codexAgent, geminiAgent: geminiAgent, openCode: openCode,
}

// nameOf returns the name in a status for an agent's own, or "".
func nameOf(own string) string {
	return knownAgents[strings.ToLower(own[strings.LastIndexByte(own, '/')+1:])]
}

// isAdapter reports whether an agent only translates for Claude Code or Codex, whose processes then count as the agent's.
func isAdapter(name string) bool { return name == claudeAgent || name == codexAgent }

// Format is the protocol's [stream.Format].
type Format struct{}

var _ stream.InputFormat = Format{}

// ParseCommand knows the command lines of the known agents. Any other is known by its messages.
func (Format) ParseCommand(c stream.Command) stream.Invocation {
	found := stream.Invocation{Events: true, LongLived: true, Converses: true, Protocol: protocol}
	// npx is given a package, which may have a version.
	program, _, _ := strings.Cut(c.Program(), "@")
	switch {
	case isAdapter(knownAgents[program]):
	case (program == "gemini" || program == geminiAgent) && c.Has("--acp", "--experimental-acp"):
		found.Name = geminiAgent
	case (program == openCode || program == "opencode-ai") && len(c.Args) > 0 && c.Args[0] == "acp":
		found.Name = openCode
	default:
		return stream.Invocation{}
	}
	return found
}

// Opens is part of [stream.InputFormat].
func (Format) Opens(line []byte) bool { return parse(line).isInitialize() }

// NewDecoder is part of [stream.Format].
func (Format) NewDecoder(threads *stream.Threads) stream.Decoder { return &decoder{threads: threads} }

// parse reads a whole line. It returns an empty message for one that is malformed.
func parse(line []byte) *message {
	var m message
	var s jsonscan.Scanner
	s.Reset(bytes.NewReader(line))
	m.read(&s)
	if s.Finish() != nil {
		return &message{}
	}
	return &m
}
