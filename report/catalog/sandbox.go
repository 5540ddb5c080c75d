package catalog

import "github.com/clawguest/clawguest/report"

// The verdicts on required tool or variable {name}.
var (
	GateToolMissing = cause(Cause{ID: "gate_tool_missing", Class: report.ToolMissing, Reason: "missing", Sentence: "tool {name} is not on the agent's PATH"})
	// GateToolTooOld has the tool with its version in {name}, and the minimum in {other}.
	GateToolTooOld = cause(Cause{ID: "gate_tool_too_old", Class: report.ToolMissing, Reason: "too_old", Sentence: "tool {name} is older than the required {other}",
		Remedy: "Install a newer one, or put it earlier on the PATH that the agent gets."})
	GateToolBroken = cause(Cause{ID: "gate_tool_broken", Class: report.ToolMissing, Reason: "broken", Sentence: "tool {name} is installed but does not run",
		Remedy: "Install it again, with its interpreter and libraries, for this processor."})
	GateToolVersionUnknown = warning(Warning{Code: "version_unknown", Sentence: "tool {name} did not tell its version",
		Remedy: "Check in the image that it is {other} or newer."})
	// GateSidecarMissing has the sidecar's name in {name}. Its command is never reported.
	GateSidecarMissing = cause(Cause{ID: "gate_sidecar_missing", Class: report.ToolMissing, Reason: "sidecar", Sentence: "the program of sidecar {name} is missing or not executable",
		Remedy: "Install it before clawguest run, or have something else start it and follow it with --watch."})
	GateToolTimedOut    = cause(Cause{ID: "gate_tool_timed_out", Class: report.ToolMissing, Reason: "timed_out", Sentence: "the search for tool {name} did not finish in time", Remedy: checkPathMounts})
	GateSidecarTimedOut = cause(Cause{ID: "gate_sidecar_timed_out", Class: report.ToolMissing, Reason: "timed_out",
		Sentence: "the search for the program of sidecar {name} did not finish in time", Remedy: checkPathMounts})
	GateToolFound   = phrase("found")
	GateToolVersion = phrase("version {other}")

	GateEnvUnset = cause(Cause{ID: "gate_env_unset", Class: report.EnvMissing, Reason: "unset", Sentence: "variable {name} is not set"})
	GateEnvEmpty = cause(Cause{ID: "gate_env_empty", Class: report.EnvMissing, Reason: "empty", Sentence: "variable {name} is empty"})
	GateEnvSet   = phrase("set")
)

const checkPathMounts = "Check the file systems that hold the program and the folders on the PATH."

const useTwoGiB = "Use a sandbox with 2 GiB of memory or more."

// The verdicts on the sandbox's size.
var (
	GateMemoryTooSmall = cause(Cause{ID: "gate_memory_too_small", Class: report.SandboxTooSmall, Reason: "memory",
		Sentence: "the sandbox's {limit} of memory is too little for the agent to start", Remedy: useTwoGiB})
	GateMemoryFirstTurn = warning(Warning{Code: "memory_low",
		Sentence: "the sandbox has {limit} of memory, and at 1 GiB OpenClaw 2026.9.6 is killed in its first turn", Remedy: useTwoGiB})
	GateMemoryLow = warning(Warning{Code: "memory_low",
		Sentence: "the sandbox's {limit} of memory leaves OpenClaw little for builds and tests", Remedy: useTwoGiB})
	GateGroupKill = warning(Warning{Code: "oom_group_kill",
		Sentence: "at the {limit} memory limit the kernel kills every process together, the agent and clawguest too (memory.oom.group is 1)",
		Remedy:   "Set --memory-guard to auto, which ends a growing command first."})
	GateGroupKillGuarded = phrase("on; the memory guard ends a growing command before the kernel kills every process")
	// GuardLittleRoom has the inherited score in {count}.
	GuardLittleRoom = warning(Warning{Code: "oom_steering_limited",
		Sentence: "the agent inherits an oom_score_adj of {count}, which leaves little room to steer the kernel toward a greedy command, so the memory guard has to end one first",
		Remedy:   "Start the sandbox with a lower score. On Kubernetes, set the container's memory and CPU requests equal to its limits."})
	GateMemoryLimit     = phrase("limit {limit}")
	GateMemoryOfMachine = phrase("the machine has {limit}")
	GateMemoryHidden    = phrase("gVisor hides its use, so there is no memory guard, and no report of a shortage")
	GateNoLimit         = phrase("no limit found")

	GateCPULow = warning(Warning{Code: "cpu_low",
		Sentence: "the sandbox has {other} of a CPU, so the agent will be slow to start and to answer", Remedy: "Use a sandbox with one CPU or more."})
	// HealthCPUThrottled has the limit, in cores, in {other}.
	HealthCPUThrottled = warning(Warning{Code: "cpu_throttled",
		Sentence: "for {duration} the sandbox's processes have kept being held back by its CPU limit of {other}, so the agent and its commands are slow",
		Remedy:   "Raise the CPU limit, or run fewer jobs at once. Build tools often count the machine's cores, and not the limit."})
	GateCPULimit = phrase("limit {other}")

	GateDiskTooSmall = cause(Cause{ID: "gate_disk_too_small", Class: report.SandboxTooSmall, Reason: "disk",
		Sentence: "the workspace's disk has {free} free, too little to start", Remedy: freeDisk})
	GateDiskNoInodes = cause(Cause{ID: "gate_disk_no_inodes", Class: report.SandboxTooSmall, Reason: "inodes",
		Sentence: "the workspace's disk has {count} inodes free, too few to start", Remedy: freeDisk})
	GateDiskQuota = cause(Cause{ID: "gate_disk_quota", Class: report.SandboxTooSmall, Reason: "quota",
		Sentence: "the workspace's disk shows {free} free but refuses a write for lack of room", Remedy: "Raise the sandbox's disk quota, or put fewer files in it."})
	GateDiskLow       = warning(Warning{Code: "disk_low", Sentence: "the workspace's disk has only {free} free", Remedy: freeDisk})
	GateDiskFewInodes = warning(Warning{Code: "inodes_low", Sentence: "the workspace's disk has only {count} inodes free", Remedy: freeDisk})
	GateDiskReadOnly  = warning(Warning{Code: "disk_unwritable", Sentence: "this user cannot write to the workspace",
		Remedy: "Make the workspace writable by the agent's user."})
	GateDiskUnmeasured = warning(Warning{Code: "disk_unmeasured", Sentence: "the workspace's disk could not be measured",
		Remedy: "Check the file system that holds the workspace."})
	GateDiskFree     = phrase("{free} free")
	GateDiskSizeless = phrase("no size reported")
)

const freeDisk = "Use a sandbox with a larger disk, or put fewer files in it."

// The reasons for a capability's state.
var (
	CapabilityDenied        = phrase("OpenClaw's tool policy denies {name}")
	CapabilityPolicyUnknown = phrase("OpenClaw's tool policy could not be read")
	CapabilityProbeTimedOut = phrase("the probe did not finish in time")
	CapabilityProbeNoAnswer = phrase("the probe was killed, or could not start")

	CapabilityElevatedOn          = phrase("elevated exec is on, but OpenClaw grants it only to the senders in tools.elevated.allowFrom")
	CapabilityElevatedOff         = phrase("elevated exec is turned off in OpenClaw's config")
	CapabilityElevatedNotOpenClaw = phrase("elevated exec is a mode of OpenClaw, which is not the agent")

	CapabilityBrowserFound     = phrase("{name} is installed")
	CapabilityBrowserRemote    = phrase("OpenClaw uses a remote browser, which is not probed")
	CapabilityBrowserNone      = phrase("no Chrome, Chromium, Brave or Edge is installed in the usual places")
	CapabilityBrowserWrongPath = phrase("the browser that the agent's config names is not an executable file")

	CapabilityFileWritten  = phrase("a file was written in the workspace")
	CapabilityFileNoRoom   = phrase("the workspace's disk has no room for a file")
	CapabilityFileReadOnly = phrase("this user cannot write to the workspace")

	CapabilityProcessOnPTY   = phrase("a process was started on a terminal")
	CapabilityProcessNoPTY   = phrase("a process was started, but the sandbox gives it no terminal")
	CapabilityProcessNoShell = phrase("there is no sh to run commands with")
	CapabilityProcessFailed  = phrase("a process could not be started")

	CapabilitySudoRoot    = phrase("the agent runs as root")
	CapabilitySudoWorks   = phrase("sudo runs without a prompt")
	CapabilitySudoRefuses = phrase("sudo refuses this user, or wants a prompt answered")
	CapabilitySudoMissing = phrase("sudo is not installed")
)
