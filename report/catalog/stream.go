package catalog

import (
	"github.com/clawguest/clawguest/report"
)

// The entries that apply only to an agent that prints its turns as JSON lines.
var (
	// StreamEndedAfterFailure is given the remedy of the turn's failure. The status shows that failure in its place.
	StreamEndedAfterFailure = cause(Cause{ID: "agent_exited_after_failed_turn", Class: report.Exited, Reason: report.ReasonTurnFailed,
		Sentence: "agent ended after its turn failed with {name}",
		Remedy:   "Fix the cause of the turn's failure, then start a new run."})
	StreamNoAnswer = cause(Cause{ID: "turn_no_answer", Class: report.ModelError, Reason: "no_answer",
		Sentence: "model calls get no answer: they time out, or the connection fails",
		Remedy:   "Check the provider's status, and that the sandbox can reach it. Then send the prompt again."})
	StreamTurnNotBegun = cause(Cause{ID: "turn_not_begun", Class: report.ModelError, Reason: "not_begun",
		Sentence: "a prompt failed before its turn began: the agent did not start, or did not take the prompt",
		Remedy:   "Read the error that the prompt's sender got, and check the agent's installation and config. Then send the prompt again."})

	StreamRefusedRoot = cause(Cause{ID: "agent_refused_root", Class: report.ConfigInvalid, Reason: "refused_root",
		Sentence: "agent refused to start, since it will not skip its permission checks as root",
		Remedy:   "Run the agent as another user, or set IS_SANDBOX=1 in its environment."})
	// StreamRefusedToStart and StreamCouldNotStart name one of the agent's own reasons, from a closed list.
	StreamRefusedToStart = cause(Cause{ID: "agent_refused_to_start", Class: report.ConfigInvalid, Reason: "agent_refused",
		Sentence: "agent refused to start, for the reason {name}",
		Remedy:   "Correct the setting that the reason names, then start a new run. With --seal-to, the post-mortem has the agent's own advice."})
	StreamCouldNotStart = cause(Cause{ID: "agent_could_not_start", Class: report.StartFailed, Reason: "agent_unable",
		Sentence: "agent could not start, for the reason {name}, which may pass",
		Remedy:   "Start a new run. With --seal-to, the post-mortem has the agent's own advice."})

	StreamOutputShared = warning(Warning{Code: "output_shared",
		Sentence: "another run writes to the same file as the agent, so the agent's turns cannot be told from that run's and are not judged",
		Remedy:   "Give each run an output file of its own, or a pipe."})

	StreamNoRetry = phrase("only the program that feeds this agent's stdin can prompt it; send the prompt again from there")
)
