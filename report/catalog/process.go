package catalog

import "github.com/clawguest/clawguest/report"

// How an agent ends.
var (
	AgentOOMKilled = cause(Cause{ID: "agent_oom_killed", Class: report.OOMKilled,
		Sentence: "agent was killed at the sandbox's {limit} memory limit"})
	AgentOOMKilledByHost = cause(Cause{ID: "agent_oom_killed_by_host", Class: report.OOMKilled, Reason: "host",
		Sentence: "agent was killed because the machine ran out of memory", Remedy: "Run less on the machine, or use a larger one."})
	AgentOOMInferred = cause(Cause{ID: "agent_oom_inferred", Class: report.OOMKilled, Reason: "inferred",
		Sentence: "adopted agent ended just as the kernel killed a process for lack of memory"})
	AgentEndedByGuard = cause(Cause{ID: "agent_ended_by_guard", Class: report.OOMKilled, Reason: "guard",
		Sentence: "agent kept growing and was ended by the memory guard, with {used} of the sandbox's {limit} memory limit in use"})
	AgentHeapExhausted = cause(Cause{ID: "agent_heap_exhausted", Class: report.HeapExhausted,
		Sentence: "agent ran out of JavaScript heap after {uptime}"})
	AgentKilled = cause(Cause{ID: "agent_killed", Class: report.Killed,
		Sentence: "agent was killed by {signal} after {uptime}, and not for lack of memory"})
	AgentKilledBlind = cause(Cause{ID: "agent_killed_no_oom_counter", Class: report.Killed, Reason: "no_oom_counter",
		Sentence: "agent was killed by {signal} after {uptime}; with no OOM counter to read, memory may be the cause"})
	AgentKilledForSilence = cause(Cause{ID: "agent_killed_unresponsive", Class: report.Killed, Reason: "unresponsive",
		Sentence: "agent gave no answer for {duration} and was killed, as --kill-unresponsive asks",
		Remedy:   "Check the post-mortem, or allow longer with --kill-unresponsive."})
	AgentKilledAtStop = cause(Cause{ID: "agent_killed_at_stop", Class: report.Killed, Reason: "stop_timeout",
		Sentence: "agent had not ended {duration} after it was asked to stop, and was killed",
		Remedy:   "Check whether its work was saved. Allow longer with --stop-timeout."})
	AgentUnkillable = cause(Cause{ID: "agent_unkillable", Class: report.Killed, Reason: "unkillable",
		Sentence: "agent (process {pid}) has not ended {duration} after SIGKILL; it may be frozen, or blocked on a disk or a mount",
		Remedy:   "Replace the sandbox. No new agent is started in this one while that process remains."})
	AgentCrashed = cause(Cause{ID: "agent_crashed", Class: report.Crashed,
		Sentence: "agent crashed with {signal} after {uptime}"})
	AgentLostReader = cause(Cause{ID: "agent_broken_pipe", Class: report.Crashed, Reason: "broken_pipe",
		Sentence: "agent was ended by SIGPIPE after {uptime}, because it wrote to a pipe whose reader had gone",
		Remedy:   "Nothing is needed if that reader had all it wanted. Otherwise find why the reader ended."})
	AgentExited = cause(Cause{ID: "agent_exited", Class: report.Exited,
		Sentence: "agent exited with code {code} after {uptime}"})
	AgentExitedInTurn = cause(Cause{ID: "agent_exited_in_turn", Class: report.Exited, Reason: "mid_turn",
		Sentence: "agent exited with code {code} in the middle of a turn, after {uptime}"})
	AgentVanishedBeneathWrapper = cause(Cause{ID: "agent_vanished_beneath_wrapper", Class: report.Vanished, Reason: "beneath_wrapper",
		Sentence: "agent ended with its work unfinished; its exit status went to its wrapper, so the cause is unknown"})
	AgentServerEnded = cause(Cause{ID: "agent_server_ended", Class: report.Exited, Reason: "unasked",
		Sentence: "gateway exited with code 0 after {uptime}, though nobody asked it to stop"})
	AgentVanished = cause(Cause{ID: "agent_vanished", Class: report.Vanished,
		Sentence: "adopted agent ended; its exit status went to another parent, so the cause is unknown"})
	AgentVanishedUnwatched = cause(Cause{ID: "agent_vanished_unwatched", Class: report.Vanished, Reason: "unwatched",
		Sentence: "agent ended while no guest was watching, so the cause is unknown"})
	AgentVanishedLikelyOOM = cause(Cause{ID: "agent_vanished_likely_oom", Class: report.Vanished, Reason: "likely_oom",
		Sentence: "agent and clawguest ended with no time to record why; most likely the kernel killed both at the sandbox's {limit} memory limit",
		Remedy:   "See whether the platform reports an OOM kill, such as OOMKilled on Kubernetes. If so, use a larger sandbox, or run fewer jobs at once."})
)

// How an agent fails to come up.
var (
	StartNotFound = cause(Cause{ID: "start_not_found", Class: report.StartFailed, Reason: "not_found",
		Sentence: "the agent's program, or its interpreter, was not found", Remedy: "Install it, or correct the command or PATH."})
	StartNotExecutable = cause(Cause{ID: "start_not_executable", Class: report.StartFailed, Reason: "not_executable",
		Sentence: "the agent's program cannot be executed", Remedy: "Check its mode, its #! line and the processor that it was built for."})
	StartNoResources = cause(Cause{ID: "start_no_resources", Class: report.StartFailed, Reason: "no_resources",
		Sentence: "the sandbox has no memory or processes left to start the agent", Remedy: "Use a larger sandbox, or start less in it before the agent."})
	StartExited = cause(Cause{ID: "start_exited", Class: report.StartFailed, Reason: "exited",
		Sentence: "gateway exited with code {code} after {uptime}, before it was ready"})
	StartSignalled = cause(Cause{ID: "start_signalled", Class: report.StartFailed, Reason: "signal",
		Sentence: "gateway was ended by {signal} after {uptime}, before it was ready"})
	StartTimedOut = cause(Cause{ID: "start_timed_out", Class: report.StartTimeout,
		Sentence: "agent is still not ready after {duration}"})
)

// Troubles of a living agent.
var (
	HealthUnresponsive = cause(Cause{ID: "health_unresponsive", Class: report.Unresponsive,
		Sentence: "agent has not answered its readiness probe for {duration}"})
	HealthMemory = cause(Cause{ID: "health_memory", Class: report.MemoryPressure,
		Sentence: "the sandbox reached {used} of its {limit} memory limit; the agent's processes held {tree}"})
	HealthMemoryInFiles = cause(Cause{ID: "health_memory_in_files", Class: report.MemoryPressure, Reason: "files",
		Sentence: "the sandbox reached {used} of its {limit} memory limit, and the latest growth was in files that are kept in memory, as in a tmpfs or a memory emptyDir",
		Remedy:   "Put that folder on a disk, or give it a size limit, or raise the memory limit by what it must hold. Ending a process does not free those files."})
	HealthMemoryInOutsider = cause(Cause{ID: "health_memory_in_outsider", Class: report.MemoryPressure, Reason: "other_process",
		Sentence: "the sandbox reached {used} of its {limit} memory limit, and the latest growth was in a process that is not the agent's, such as one from kubectl exec",
		Remedy:   "Run that process in a container or sandbox of its own, as kubectl debug does, or raise the memory limit by what it needs."})
	HealthMemoryThrottled = cause(Cause{ID: "health_memory_throttled", Class: report.MemoryPressure, Reason: "throttled",
		Sentence: "the sandbox reached {used}, and past {limit} the kernel all but stops its processes (memory.high)",
		Remedy:   "Run fewer jobs at once, or raise the sandbox's memory.high, which systemd calls MemoryHigh."})
	HealthStopped = cause(Cause{ID: "health_stopped", Class: report.Unresponsive, Reason: "suspended",
		Sentence: "agent is suspended by a signal such as SIGSTOP", Remedy: "Restart the agent, or have whatever suspended it send SIGCONT."})
	HealthTraced = cause(Cause{ID: "health_traced", Class: report.Unresponsive, Reason: "traced",
		Sentence: "agent is held by a debugger", Remedy: "Restart the agent, or detach the debugger."})
	HealthFrozen = cause(Cause{ID: "health_frozen", Class: report.Unresponsive, Reason: "frozen",
		Sentence: "agent is frozen by its cgroup's freezer", Remedy: "Have whatever paused the agent resume it, or replace the sandbox."})
	// The causes of disk_full have one of the Folder phrases in {name}.
	HealthDiskBytes = cause(Cause{ID: "health_disk_bytes", Class: report.DiskFull, Reason: "bytes",
		Sentence: "the disk has {free} left for {name}"})
	HealthDiskInodes = cause(Cause{ID: "health_disk_inodes", Class: report.DiskFull, Reason: "inodes",
		Sentence: "the disk has room for only {count} more files in {name}"})
	HealthDiskQuota = cause(Cause{ID: "health_disk_quota", Class: report.DiskFull, Reason: "quota",
		Sentence: "the disk refuses writes to {name} although it shows {free} free, so a quota is used up"})
	HealthDiskUnwritable = cause(Cause{ID: "health_disk_unwritable", Class: report.DiskFull, Reason: "read_only",
		Sentence: "{name} cannot be written: it is read-only, gone, or closed to the agent's user",
		Remedy:   "Give the sandbox a writable volume there. If it had one, the disk may have failed, so replace the sandbox."})
	HealthPids = cause(Cause{ID: "health_pids", Class: report.PidsExhausted,
		Sentence: "the sandbox is at its limit of {count} processes and threads"})
	HealthUserProcesses = cause(Cause{ID: "health_user_processes", Class: report.PidsExhausted, Reason: "user_limit",
		Sentence: "the agent's user is at its limit of {count} processes and threads (RLIMIT_NPROC)",
		Remedy:   "Restart the agent, which ends its stray processes, or raise the sandbox's nproc limit."})
	HealthDescriptors = cause(Cause{ID: "health_descriptors", Class: report.PidsExhausted, Reason: "descriptors",
		Sentence: "agent is at its limit of {count} open files, so it can open no file, connection or pipe (RLIMIT_NOFILE)",
		Remedy:   "Restart the agent, or raise the sandbox's nofile limit."})
	HealthToolEndedByGuard = cause(Cause{ID: "health_tool_ended_by_guard", Class: report.ToolOOMKilled, Reason: "guard",
		Sentence: "the memory guard ended a command that kept growing, with {used} of the sandbox's {limit} memory limit in use"})
	HealthToolOOM = cause(Cause{ID: "health_tool_oom", Class: report.ToolOOMKilled,
		Sentence: "a process other than the agent was killed at the sandbox's {limit} memory limit"})
	HealthToolOOMByHost = cause(Cause{ID: "health_tool_oom_by_host", Class: report.ToolOOMKilled, Reason: "host",
		Sentence: "a process other than the agent was killed because the machine ran out of memory"})
)

// The folders that are watched, by what they are for.
var (
	FolderWorkspace = phrase("the workspace")
	FolderOfAgent   = phrase("a folder of the agent's own")
	FolderHome      = phrase("the home folder")
	FolderTemporary = phrase("the temporary folder (TMPDIR)")
	FolderState     = phrase("clawguest's state folder")
	FolderLog       = phrase("the log's folder")
)

// How a sidecar or a watched process ends.
var (
	SidecarExited = cause(Cause{ID: "sidecar_exited", Class: report.SidecarStopped, Reason: "exited",
		Sentence: "{name} exited with code {code} after {uptime}"})
	SidecarSignalled = cause(Cause{ID: "sidecar_signalled", Class: report.SidecarStopped, Reason: "signal",
		Sentence: "{name} was ended by {signal} after {uptime}"})
	SidecarOOMKilled = cause(Cause{ID: "sidecar_oom_killed", Class: report.SidecarStopped, Reason: "oom_killed",
		Sentence: "{name} was killed for lack of memory", Remedy: "Use a larger sandbox."})
	SidecarGone = cause(Cause{ID: "sidecar_gone", Class: report.SidecarStopped, Reason: "gone",
		Sentence: "{name} is gone; it was not this guest's child, so the cause is unknown"})
	SidecarNotStarted = cause(Cause{ID: "sidecar_not_started", Class: report.SidecarStopped, Reason: "start_failed",
		Sentence: "{name} could not be started", Remedy: "Check that its program is installed and executable."})
)

// Warnings and notices about processes.
var (
	ProcessAdopted = warning(Warning{Code: "adopted",
		Sentence: "{name} was left by an earlier guest, so its exit status cannot be known",
		Remedy:   "Nothing is needed. A restart makes it this guest's child."})
	ProcessStopping = warning(Warning{Code: "stopping",
		Sentence: "agent was sent {signal} from outside, and has not ended yet",
		Remedy:   "Wait for it to finish, or end it with clawguest stop."})
	ProcessEndUnexplained = warning(Warning{Code: "end_unexplained",
		Sentence: "agent ended beneath its wrapper, which has not printed the end of the turn and may be holding it back"})
	ProcessLeftoversKilled = warning(Warning{Code: "leftovers_killed",
		Sentence: "{count} of the command's processes had not ended {duration} after a stop, and were killed",
		Remedy:   "Check whether their work was saved. Allow longer with --stop-timeout."})
	ProcessOutputLost = warning(Warning{Code: "output_lost",
		Sentence: "some of the agent's output could not be written, as on a full disk",
		Remedy:   "Make room for the output, and start the agent again."})
	ProcessSidecarDone = warning(Warning{Code: "sidecar_done",
		Sentence: "{name} exited with code 0, so it is not restarted"})
	ProcessBudgetSpent = warning(Warning{Code: "restarts_spent",
		Sentence: "{name} failed again with its restarts spent ({count} in a row), and stays stopped"})
	ProcessRestartWithheld = warning(Warning{Code: "restart_withheld",
		Sentence: "agent was not restarted, since its reader would wait for ever on an open turn, or its prompt would be sent again",
		Remedy:   "Start a new run, and send the prompt again if that is safe."})
	ProcessRestartRefused = phrase("a restart now would leave the agent's reader waiting on an open turn, or send its prompt again; wait for the turn to end, or use stop")
	ProcessUnkillable     = warning(Warning{Code: "unkillable",
		Sentence: "{name} (process {pid}) has not ended {duration} after SIGKILL; it may be frozen, or blocked on a disk or a mount",
		Remedy:   "Replace the sandbox if the process remains."})
	ProcessLogUncapped = warning(Warning{Code: "log_uncapped",
		Sentence: "the log's file system cannot drop old bytes, so the log grows until it takes more room than is free, and is then emptied",
		Remedy:   "Put --log on ext4, XFS, Btrfs or tmpfs."})
)
