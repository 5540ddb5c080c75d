package catalog

import "github.com/clawguest/clawguest/report"

// How the platform ends a run. The guest knows only the first. A receiver raises the others, on the platform's word.
var (
	TerminatedInTurn = cause(Cause{ID: "terminated_in_turn", Class: report.Terminated, Reason: "in_turn",
		Sentence: "run was ended by SIGTERM from outside, in the middle of a turn",
		Remedy:   "Check whether the platform stopped or evicted the sandbox, or a time limit ran out. Then start a new run, and ask the agent to continue."})
	TerminatedEvicted = cause(Cause{ID: "terminated_evicted", Class: report.Terminated, Reason: "evicted",
		Sentence: "platform evicted the sandbox",
		Remedy:   "Start a new run. If it recurs, raise the sandbox's limits and requests for disk and memory, or keep it off machines that are drained or preempted."})
	TerminatedDeadline = cause(Cause{ID: "terminated_deadline", Class: report.Terminated, Reason: "deadline",
		Sentence: "platform ended the sandbox at its time limit",
		Remedy:   "Allow longer, with activeDeadlineSeconds on Kubernetes, or split the task. Then start a new run."})
	TerminatedDeleted = cause(Cause{ID: "terminated_deleted", Class: report.Terminated, Reason: "deleted",
		Sentence: "sandbox was deleted before its run had finished",
		Remedy:   "If that was not meant, start a new run, and let agents finish before their sandboxes are deleted or replaced."})
	TerminatedNodeLost = cause(Cause{ID: "terminated_node_lost", Class: report.Terminated, Reason: "node_lost",
		Sentence: "platform lost the machine that ran the sandbox",
		Remedy:   "Start a new run on another machine. Work that was not pushed may be lost."})

	PlatformOOMKilled = cause(Cause{ID: "platform_oom_killed", Class: report.OOMKilled, Reason: "sandbox",
		Sentence: "platform reports that the whole sandbox was killed for lack of memory",
		Remedy:   "Use a larger sandbox, or run fewer jobs at once."})
	PlatformExited = cause(Cause{ID: "platform_exited", Class: report.Exited, Reason: "sandbox",
		Sentence: "platform reports that the sandbox ended with code {code}, and the guest gave no cause",
		Remedy:   "Start a new run. Code 137 is a SIGKILL, as at the end of a grace period. If the guest never reported, check the sandbox's command and the hub's address."})
)

// RunReplaced is what a receiver says of a run that another sandbox took the id from.
var RunReplaced = cause(Cause{ID: "run_replaced", Class: report.Vanished, Reason: "replaced",
	Sentence: "run went silent with no ending, and a new run has taken its id",
	Remedy:   "Send the prompt again if its work was not finished. To learn the cause next time, have the platform tell the hub, as clawguest-hub serve --kubernetes does."})
