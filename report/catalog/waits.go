package catalog

import "github.com/clawguest/clawguest/report"

// orKillStalled ends the remedy for a stall that ending one command would cure.
const orKillStalled = " With --kill-stalled, such a command is ended and the turn goes on."

func stall(id, reason, sentence, remedy string) Cause {
	return cause(Cause{ID: "stall_" + id, Class: report.TurnStalled, Reason: reason, Sentence: sentence, Remedy: remedy})
}

// The stalls that the kernel shows. A silent model is [TurnStalled].
var (
	StallOnInput = stall("input", report.WaitingOnInput, "{command} has been waiting for input for {duration}",
		"Restart the agent, and tell it to run commands without prompts, as with --yes or CI=1."+orKillStalled)
	StallOnStdin = stall("stdin", report.WaitingOnInput, "agent has been waiting on its stdin for {duration}",
		"Write to its stdin or close that, or run it with --stdin=false.")
	StallOnLock = stall("lock", report.WaitingOnLock, "{command} has been waiting for a file lock for {duration}, and the lock's owner is not seen to work",
		"Restart the agent, which ends the processes that it has left. If another program holds the lock, stop that."+orKillStalled)
	StallOnServer = stall("server", report.WaitingOnServer, "{command} is a server in the foreground, and has been idle for {duration}",
		"Restart the agent, and tell it to start servers in the background."+orKillStalled)
	StallOnNetwork = stall("network", report.WaitingOnNetwork, "{command} has been waiting on a silent connection for {duration}",
		"Check that the service is up and that the sandbox can reach it, then restart the agent."+orKillStalled)
	StallInCommand = stall("command", report.WaitingOnTool, "{command} has done nothing for {duration}",
		"Restart the agent, and send the prompt again. If the work is merely quiet, raise --stall-after."+orKillStalled)
	StallInToolCall = stall("tool_call", report.WaitingOnTool, "a tool call has had no answer for {duration}, and neither the agent nor a tool server is working on it",
		"Check the agent's tool servers, and give their calls a timeout. Then restart the agent.")
	StallOnReader = stall("reader", report.WaitingOnReader, "agent has been waiting for {duration} for its output to be read",
		"Restart the program that reads from clawguest, or have the agent write to a file with --log.")
	StallOnKeepAlives = stall("keep_alives", "keep_alives", "model has sent nothing but keep-alives for {duration}",
		"Restart the agent, and send the prompt again. If the model may think for this long, raise --stall-after.")
	StallAtStart = stall("start", "not_begun", "agent has not begun its turn, and has done nothing for {duration}",
		"Check its tool servers and hooks, and that it can reach its provider. Then start it again.")
	StallHeldOpen = stall("held_open", "held_open", "agent has answered, and is held open by {command} that has been idle for {duration}",
		"Stop the run, since its work is done, and tell the agent to end its background jobs."+orKillStalled)
	StallAtExit = stall("exit", "held_open", "agent has answered, and has neither exited nor done anything for {duration}",
		"Stop the run, since its work is done.")
)

func waiting(sentence string) Warning {
	return warning(Warning{Code: "turn_waiting", Sentence: sentence, Remedy: "Nothing is needed if the wait is meant. Otherwise restart the agent."})
}

// The waits that may well end by themselves.
var (
	WaitOnTimer      = waiting("{command} has been waiting on a timer for {duration}")
	WaitOnBusyPeer   = waiting("{command} has been waiting for {duration} on another process, which is working")
	WaitOnHiddenWork = waiting("{command} has shown no work for {duration}, and may be waiting on work that clawguest cannot see")
	WaitAfterAnswer  = waiting("agent has answered, and the run is held open by {command} that has been waiting for {duration}")
)

// What --kill-stalled does.
var (
	StalledCommandEnded = warning(Warning{Code: "stalled_command_ended",
		Sentence: "{command} was ended after nothing had moved for {duration}, as --kill-stalled asks"})
	// StalledAgentEnded is the agent's end. A fold shows the stall in its place.
	StalledAgentEnded = cause(Cause{ID: "agent_ended_for_stall", Class: report.Exited, Reason: report.ReasonTurnFailed,
		Sentence: "agent was ended after nothing had moved for {duration}, as --kill-stalled asks",
		Remedy:   "Fix the cause of the stall, or allow longer with --stall-after. Then start a new run."})
)
