// Package claude is the stream format of Claude Code, as `--output-format stream-json` prints it.
package claude

import (
	"strings"

	"github.com/clawguest/clawguest/agent/stream"
)

// Name is the program's name in a status.
const Name = "claude-code"

// Format is Claude Code's [stream.Format].
type Format struct{}

// ParseCommand knows the program by its name, or by where npm and its own installer put it.
func (Format) ParseCommand(c stream.Command) stream.Invocation {
	isClaude := c.Program() == "claude" || strings.HasSuffix(c.Path, "/claude-code/cli.js") || strings.Contains(c.Path, "/claude/versions/")
	if !isClaude || len(c.Args) > 0 && c.Args[0] == "mcp" {
		return stream.Invocation{}
	}
	formats := c.Values("--output-format")
	found := stream.Invocation{
		Name:        Name,
		Events:      len(formats) > 0 && formats[len(formats)-1] == "stream-json",
		LongLived:   c.HasValue("--input-format", "stream-json"),
		Interactive: !c.Has("-p", "--print") && len(formats) == 0,
	}
	if found.Events {
		found.Protocol = protocol
	}
	return found
}

// AsksForEvents is part of [stream.FlagMatcher]. Amp prints this format with --stream-json.
func (Format) AsksForEvents(c stream.Command) bool {
	return c.HasValue("--output-format", "stream-json") || c.Has("--stream-json")
}

// NewDecoder is part of [stream.Format].
func (Format) NewDecoder(threads *stream.Threads) stream.Decoder { return &decoder{threads: threads} }
