package model

import (
	"regexp"
	"slices"
	"sync/atomic"
)

// This file has replies that use Claude Code's tools where the request offers them, and otherwise Codex's.

func fromClaude(r *Response) bool { return slices.Contains(r.Request.Tools, "Bash") }

// ByAgent gives Claude Code one reply, and any other agent another.
func ByAgent(claude, other Reply) Reply {
	return func(r *Response) {
		if fromClaude(r) {
			claude(r)
		} else {
			other(r)
		}
	}
}

// CallByCatalog calls a tool that OpenClaw, from 2026.9.6 on, may offer only through its tool_call.
func CallByCatalog(tool string, args map[string]any) Reply {
	return func(r *Response) {
		if offered := r.Request.Tools; !slices.Contains(offered, tool) && slices.Contains(offered, "tool_call") {
			Call("tool_call", object{"id": tool, "args": args})(r)
		} else {
			Call(tool, args)(r)
		}
	}
}

// Read reads a file.
func Read(path string) Reply {
	return ByAgent(Call("Read", object{"file_path": path}), Exec("cat "+path))
}

// Write creates a file in the working directory, with the agent's tool for edits.
func Write(name, line string) Reply {
	return ByAgent(
		Call("Write", object{"file_path": name, "content": line}),
		Exec("apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: "+name+"\n+"+line+"\n*** End Patch\nEOF"))
}

// Spawn starts a sub-agent in the background.
func Spawn(prompt string) Reply { return spawn(prompt, true) }

func spawn(prompt string, background bool) Reply {
	return ByAgent(
		Call("Agent", object{"description": "A part", "prompt": prompt, "subagent_type": "general-purpose", "run_in_background": background}),
		Call("multi_agent_v1.spawn_agent", object{"message": prompt}))
}

var agentID = regexp.MustCompile(`[0-9a-f-]{36}`)

// Delegate starts a sub-agent and waits for it. It is two replies, since Codex waits in a call of its own.
func Delegate(prompt string) []Reply {
	wait := func(r *Response) {
		results := r.Request.ToolResults
		Call("multi_agent_v1.wait_agent", object{"targets": agentID.FindAllString(results[len(results)-1], 1), "timeout_ms": 600_000})(r)
	}
	return []Reply{spawn(prompt, false), ByAgent(Exec("true"), wait)}
}

// InOrder gives each request the next reply, also one that the agent retries, and then the last again.
// Unlike a script, it keeps its place when the agent compacts its context.
func InOrder(replies ...Reply) Reply {
	var seen atomic.Int64
	return func(r *Response) { replies[min(int(seen.Add(1)), len(replies))-1](r) }
}
