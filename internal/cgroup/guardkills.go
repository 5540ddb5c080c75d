package cgroup

import (
	"fmt"
	"path/filepath"

	"github.com/clawguest/clawguest/internal/atomicfile"
)

// GuardKillsFile is in the state folder, and counts the kills of the memory guard, which the kernel's
// counter does not see. It holds "version 1" and "oom_kill N", a line each, so that one
// parser reads both. The count rises before the signal is sent, and lasts across runs.
const GuardKillsFile = "guard-kills"

// GuardKills reads [GuardKillsFile]. A missing file counts as 0.
func GuardKills(stateDir string) int64 {
	kills, _ := keyed(read(stateDir, GuardKillsFile), "oom_kill")
	return kills
}

// CountGuardKill adds one to [GuardKillsFile].
func CountGuardKill(stateDir string) error {
	kills := GuardKills(stateDir) + 1
	return atomicfile.Write(filepath.Join(stateDir, GuardKillsFile), fmt.Appendf(nil, "version 1\noom_kill %d\n", kills), 0o644)
}
