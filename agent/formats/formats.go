// Package formats is the one list of stream formats.
package formats

import (
	"github.com/clawguest/clawguest/agent/acp"
	"github.com/clawguest/clawguest/agent/claude"
	"github.com/clawguest/clawguest/agent/codex"
	"github.com/clawguest/clawguest/agent/stream"
)

// All returns the formats. Where two know the same command or line, the earlier one has it.
func All() []stream.Format {
	return []stream.Format{
		claude.Format{},
		codex.Format{},
		acp.Format{},
	}
}
