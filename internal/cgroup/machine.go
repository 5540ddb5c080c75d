package cgroup

import (
	"io"
	"os"
	"path/filepath"
	"strings"
)

// This file covers the sandboxes that a cgroup does not describe: a virtual machine, and gVisor.

// hostPIDNamespace is the pid namespace of a process that is in no container. The kernel fixes its number.
const hostPIDNamespace = "pid:[4026531836]"

// vmBytes returns the machine's memory if the sandbox is a VM, and otherwise 0.
func vmBytes(root string) int64 {
	if !isOwnVM(root) {
		return 0
	}
	return machineMemory(read(root, "proc/meminfo")).Limit
}

// isOwnVM reports whether the sandbox is a whole virtual machine. A container on one shares it with strangers.
func isOwnVM(root string) bool {
	if namespace, _ := os.Readlink(filepath.Join(root, "proc/self/ns/pid")); namespace != hostPIDNamespace {
		return false
	}
	// Only x86 has a processor flag that says so.
	devices, _ := os.ReadDir(filepath.Join(root, "sys/bus/virtio/devices"))
	return len(devices) > 0 || strings.Contains(firstProcessor(root), " hypervisor")
}

// firstProcessor returns the start of /proc/cpuinfo, since all of it is slow to read on a large machine.
func firstProcessor(root string) string {
	file, err := os.Open(filepath.Join(root, "proc/cpuinfo"))
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, 2<<10))
	return string(text)
}

// isGVisor recognises gVisor by the build date that it gives its imitation of Linux.
func isGVisor(root string) bool {
	version := read(root, "proc/version")
	return strings.Contains(version, "Sun Jan 10 15:06:54 PST 2016") || strings.Contains(version, "gvisor")
}

// GVisor reports whether the sandbox is gVisor. Its limits are enforced from outside, where their use cannot be seen.
func (g *Group) GVisor() bool { return g.gVisor }

// MachineBytes is the memory of the whole machine, which no sandbox on it can exceed. It is 0 if it is unknown.
func (g *Group) MachineBytes() int64 {
	if g.gVisor {
		return 0
	}
	return machineMemory(read(g.root, "proc/meminfo")).Limit
}

// Usable measures the memory that runs out first: the cgroup's, or else the machine's where the sandbox is a VM.
// Limit is 0 if neither is a limit, or if its use cannot be seen.
func (g *Group) Usable() Memory {
	memory, _ := g.usable()
	return memory
}

// usable is [Group.Usable], and also reports whether that is the machine's memory.
func (g *Group) usable() (memory Memory, ofMachine bool) {
	if g.gVisor {
		return Memory{}, false
	}
	memory, _ = g.Memory()
	if !g.machineBinds(memory.Limit) {
		return memory, false
	}
	return machineMemory(read(g.root, "proc/meminfo")), true
}

// machineBinds reports whether the sandbox is a VM whose memory runs out before a cgroup with that limit does.
func (g *Group) machineBinds(limit int64) bool {
	return g.vmBytes > 0 && (limit == 0 || limit > g.vmBytes)
}

// machineMemory parses /proc/meminfo.
func machineMemory(meminfo string) Memory {
	total := meminfoBytes(meminfo, "MemTotal:")
	available := meminfoBytes(meminfo, "MemAvailable:")
	return Memory{Limit: total, Used: max(0, total-available)}
}

func meminfoBytes(meminfo, key string) int64 {
	_, rest, _ := strings.Cut(meminfo, key)
	value, _, _ := strings.Cut(rest, "kB")
	kibibytes, _ := number(value)
	return kibibytes << 10
}
