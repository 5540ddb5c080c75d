package catalog

import "github.com/clawguest/clawguest/report"

// What `gate --agent` finds when no failure explains it.
var (
	GuestAgentReady = phrase("ready")
	GuestNoAgent    = cause(Cause{ID: "guest_no_agent", Class: report.StartFailed, Reason: "no_agent",
		Sentence: "agent is not running", Remedy: "Start it with clawguest run, as this user and with this state folder."})
	GuestAgentStarting = cause(Cause{ID: "guest_agent_starting", Class: report.StartTimeout, Reason: "starting",
		Sentence: "agent is not ready yet", Remedy: "Add --wait, or start it with clawguest run --detach, which waits."})
)

// The guest's own troubles.
var (
	GuestCannotRun = cause(Cause{ID: "guest_cannot_run", Class: report.StartFailed, Reason: "output",
		Sentence: "the agent's log, terminal or pipes cannot be opened", Remedy: "Give --log a file that this user can write; clawguest run prints the error."})
	GuestNoSocket = warning(Warning{Code: "no_control_socket",
		Sentence: "clawguest stop, restart and retry cannot reach this guest, since its socket cannot be made",
		Remedy:   "Let the sandbox make Unix sockets, and check its limit on open files."})
	GuestSettingsIgnored = warning(Warning{Code: "settings_ignored",
		Sentence: "{name} will have no effect, since the agent is not OpenClaw",
		Remedy:   "Add --openclaw if the command runs OpenClaw under another name. Otherwise leave that out."})
	GuestNoJournal = warning(Warning{Code: "journal_unwritable",
		Sentence: "the journal cannot be written, so only the hub has this run's reports",
		Remedy:   "Point CLAWGUEST_STATE_DIR at a writable folder with room in it."})
	GuestNoRoom = warning(Warning{Code: "journal_unwritable",
		Sentence: "the state folder is full or read-only, so a run may have come and gone without a record",
		Remedy:   "Point CLAWGUEST_STATE_DIR at a writable folder with room in it."})
)

// Answers to commands.
var (
	GuestStopping      = phrase("stopping the agent")
	GuestRestarting    = phrase("restarting the agent")
	GuestNotRestarting = phrase("there is no agent to restart: it has not been started yet, or has ended for good")
	GuestNoTurns       = phrase("there is no turn to retry, since the agent is not OpenClaw")
	GuestUnknownAction = phrase("this guest knows only retry, restart and stop")
)
