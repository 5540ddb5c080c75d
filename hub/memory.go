package hub

import (
	"os"
	"runtime/debug"

	"github.com/clawguest/clawguest/internal/cgroup"
)

// fitMemoryLimit has the garbage collector stay under the cgroup's limit, unless GOMEMLIMIT says otherwise. Left alone,
// it lets the heap grow to twice what is in use. The last quarter is for SQLite's own memory and the kernel's buffers.
func fitMemoryLimit() {
	if memory, known := cgroup.Self().Memory(); known && memory.Limit > 0 && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memory.Limit / 4 * 3)
	}
}
