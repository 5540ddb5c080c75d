package postmortem

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/clawguest/clawguest/agent"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/report"
)

const maxLargest = 8

// wellKnown are the only programs that a report names, since any other name may come from the task.
const wellKnown = agent.Programs + ` clawguest
	sh bash zsh dash git git-lfs rg grep find sort awk sed jq tar gzip xz zstd curl wget ssh sleep tail ffmpeg
	node npm npx pnpm yarn bun deno tsc tsserver esbuild eslint jest vitest vite webpack next-server turbo
	python pip uv pytest mypy ruby bundle php perl java javac gradle mvn kotlinc scala dotnet beam.smp
	go gopls compile link golangci-lint cargo rustc rust-analyzer swift zig ghc
	gcc g++ cc1 cc1plus lto1 clang clang++ clangd ld lld mold make cmake ninja bazel
	chrome chromium headless_shell firefox postgres mysqld mariadbd redis-server mongod sqlite3 nginx
	docker dockerd containerd buildkitd qemu terraform`

// programName returns the well-known name for what the kernel calls a process, or "other". A version or a
// title may follow the name, as in "python3.12" and "npm install", and is left out.
func programName(comm string) (name string) {
	// Node 24 gives its main thread this name.
	if comm == "MainThread" {
		return "node"
	}
	for known := range strings.FieldsSeq(wellKnown) {
		rest, found := strings.CutPrefix(comm, known)
		if found && len(known) > len(name) && (rest == "" || strings.ContainsAny(rest[:1], " -.0123456789")) {
			name = known
		}
	}
	return cmp.Or(name, "other")
}

// largestProcesses lists the sandbox's largest processes, and reports whether the agent was alive among them.
// commandPID is the process that the guest started. agentPID is the agent beneath it if that is a wrapper, or 0.
func largestProcesses(table proc.Table, commandPID, agentPID int) (largest []report.ProcessSize, agentLives bool) {
	agentPID = cmp.Or(agentPID, commandPID)
	if !slices.ContainsFunc(table, func(p proc.Stat) bool { return p.PID == agentPID && !p.Dying }) {
		return nil, false
	}
	ours := table.Trees(func(p proc.Stat) bool { return p.PID == os.Getpid() || p.PID == commandPID })
	// Outside a container /proc shows the whole machine, so any other process must share our cgroup.
	ownCgroup := cgroupOf(os.Getpid())
	slices.SortFunc(table, func(a, b proc.Stat) int { return cmp.Compare(b.ResidentBytes, a.ResidentBytes) })
	for _, p := range table {
		if len(largest) == maxLargest || p.ResidentBytes == 0 {
			break
		}
		if p.PID == agentPID {
			largest = append(largest, report.ProcessSize{Name: report.Agent, Bytes: p.ResidentBytes})
		} else if ours.Has(p.ID) || cgroupOf(p.PID) == ownCgroup {
			largest = append(largest, report.ProcessSize{Name: programName(p.Name), Bytes: p.ResidentBytes})
		}
	}
	return largest, true
}

func cgroupOf(pid int) string {
	membership, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cgroup")
	return string(membership)
}
