package hub

import (
	"os"
	"runtime/debug"

	"github.com/clawguest/clawguest/internal/cgroup"
)

// fitMemoryLimit has the garbage collector stay under the cgroup's limit, unless GOMEMLIMIT says otherwise.
// Left alone, it lets the heap grow to twice what is in use.
func fitMemoryLimit() {
	// outsideGo is for the program's code, SQLite's own memory and the kernel's buffers.
	const outsideGo = 96 << 20
	if memory, known := cgroup.Self().Memory(); known && memory.Limit > 0 && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(max(memory.Limit-max(outsideGo, memory.Limit/10), memory.Limit/2))
	}
}
