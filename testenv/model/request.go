package model

import (
	"encoding/json"
	"slices"
	"strings"
)

// Request is one call that the provider received.
type Request struct {
	API   API
	Model string
	// Messages has the roles system, developer, user, assistant and tool, whatever the API.
	Messages []Message
	// Tools names the tools on offer.
	Tools []string
	// Marker is the one that chose the script, if any.
	Marker string
	// ToolResults are those since the message with the marker, or else since the
	// assistant last finished a turn.
	ToolResults []string
	// Body is the request as it came.
	Body []byte

	stream bool
}

// Message is one message of a request, with its text parts joined.
type Message struct {
	Role, Text string

	callsTools bool
}

// Aside reports whether the agent made the call for itself, to title or summarise
// a session. Such a call offers no tools, or forbids their use, and gets a short text by default.
func (r Request) Aside() bool { return len(r.Tools) == 0 || r.asksForSummary() }

// asksForSummary reports whether the request is the one with which Claude Code compacts a session.
func (r Request) asksForSummary() bool {
	return slices.ContainsFunc(r.Messages, func(m Message) bool { return strings.Contains(m.Text, "CRITICAL: Respond with TEXT ONLY") })
}

// System returns the system prompt.
func (r Request) System() string {
	var parts []string
	for _, m := range r.Messages {
		if m.Role == "system" || m.Role == "developer" {
			parts = append(parts, m.Text)
		}
	}
	return strings.Join(parts, "\n")
}

func (r *Request) add(role string, text content, callsTools bool) {
	r.Messages = append(r.Messages, Message{role, string(text), callsTools})
}

// content is a string or a list of parts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	var parts []struct{ Text string }
	if json.Unmarshal(data, &parts) != nil {
		return json.Unmarshal(data, (*string)(c))
	}
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = part.Text
	}
	*c = content(strings.Join(texts, "\n"))
	return nil
}

// locate sets Marker and ToolResults. It looks past the last user message, since
// agents add some of their own.
func (r *Request) locate(scripts map[string][]Reply) {
	start := 0
	for i, m := range slices.Backward(r.Messages) {
		if m.Role == "assistant" && !m.callsTools {
			start = max(start, i)
		}
		if m.Role != "user" {
			continue
		}
		r.Marker = lastMarker(m.Text, scripts)
		if r.Marker != "" {
			start = i
			break
		}
	}
	for _, m := range r.Messages[start:] {
		if m.Role == "tool" {
			r.ToolResults = append(r.ToolResults, m.Text)
		}
	}
}

// lastMarker prefers the marker that ends last, and of those the longest.
func lastMarker(text string, scripts map[string][]Reply) string {
	best, bestEnd := "", 0
	for marker := range scripts {
		at := strings.LastIndex(text, marker)
		if marker == "" || at < 0 {
			continue
		}
		if end := at + len(marker); end > bestEnd || end == bestEnd && len(marker) > len(best) {
			best, bestEnd = marker, end
		}
	}
	return best
}
