package elasticclaw

import (
	"slices"
	"strings"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// Every word in a chat, a record or a stop's reason comes from this file or from the
// catalog, since those can reach a public comment. The reader has no shell in the sandbox.

const (
	prefix         = "[clawguest] "
	wellLine       = prefix + "The agent is running, and no failure is active."
	replacedLine   = prefix + "A new sandbox is running."
	resumingLine   = replacedLine + " The hub will give its agent the task as soon as it is free."
	lostPromptLine = prefix + "The last message did not reach the agent. The hub is reconnecting, and will send it again."
	fallbackLine   = prefix + "A fallback model gave this turn's answer, because the first model failed."
	unwatchedLine  = prefix + "The sandbox's monitor has gone silent, so failures go unreported for now. The bridge is still connected."
	bridgeLine     = prefix + "The bridge to the hub stopped during a turn, so that turn's answer cannot arrive. The hub will ask the agent for it as soon as it is free."
)

const (
	// overtakenPrompt replaces the usual continuation, which speaks of the last turn.
	overtakenPrompt = "An earlier turn was cut short by a failure, and its answer did not arrive, even if you wrote one. " +
		"Other messages have come since. Unless one of them called that work off, check what is already done, " +
		"then finish whatever was cut short without repeating it, and give the final answer."
	// replacedPrompt opens a new session, since the hub does not restore the bridge's.
	replacedPrompt = "Your sandbox was lost, and this is a new one. The workspace may lack your latest changes. " +
		"Check what is already done, here and on the remote, then finish the task without repeating it."
	taskHeading    = "\n\nThis is the task of the workflow's present stage:\n\n"
	requestHeading = "\n\nIn case it did not reach you, this was the request:\n\n"
)

const (
	tryAgain      = "Send a message to try again."
	largerSandbox = "Give the workspace a larger sandbox."
	checkHubLog   = "The hub's own reason is in the claw's bootstrap_diagnostic."
	checkImage    = "Check the workspace's image and settings."
)

// advice replaces a class's remedy, which speaks of flags, logs and commands.
var advice = map[report.Class]string{
	report.OOMKilled: largerSandbox, report.HeapExhausted: largerSandbox, report.SandboxTooSmall: largerSandbox,
	report.MemoryPressure: "Ask the agent to run fewer jobs at once, or give the workspace a larger sandbox.",
	report.ToolOOMKilled:  "The agent lives on. If it happens again, give the workspace a larger sandbox.",
	report.DiskFull:       "Ask the agent to delete files, or give the workspace a larger disk.",
	report.PidsExhausted:  "Ask the agent to end stray processes.",

	report.WorkspaceIncomplete: "Check the workspace's repositories, and the hub's access to them.",
	report.ConfigInvalid:       checkImage, report.ToolMissing: checkImage, report.EnvMissing: checkImage,
	report.PortInUse: checkImage, report.StartFailed: checkImage, report.StartTimeout: checkImage,

	report.ModelTimeout: tryAgain + " If it keeps happening, give the workflow fallback_models or a longer model_timeout.",
	report.ModelError:   tryAgain, report.TurnInterrupted: tryAgain,
	report.ModelRateLimited: "Wait a little, then send a message to try again.",
	report.ModelAuth:        "Check the model's key and credit in the hub's settings, then start a new claw.",
	report.ContextOverflow:  "Start a new claw, with a smaller task or a model that has a larger context.",
	report.TurnStalled:      "Wait, or start a new claw.",
	report.Unresponsive:     "It may recover by itself. The hub stops the claw if it does not.",
	report.TurnIncomplete:   "Tell the agent how to go on.",
	report.ToolPolicyLoop:   "Tell the agent what to do instead.",
	report.ToolErrorLoop:    "Tell the agent what to do instead.",
}

// clause says what happened, and gives the class for a search.
func clause(failure report.Failure) string {
	cause, known := catalog.Public(failure)
	if !known {
		return "the guest reported a failure of a class that this hub does not know"
	}
	return cause.Sentence + " (" + string(cause.Class) + ")"
}

// hasCause reports whether a failure says more than that the guest has gone.
func hasCause(failure *report.Failure) bool {
	return failure != nil && failure.Class != report.GuestLost
}

// lasting returns nil for a condition that passes by itself, and so cannot be why a sandbox was given up.
func lasting(failure *report.Failure) *report.Failure {
	if failure != nil && (failure.Class == report.PolicyDrift || failure.Class == report.ToolOOMKilled) {
		return nil
	}
	return failure
}

// preventsStart reports whether a failure can be why a bootstrap failed.
func preventsStart(failure *report.Failure) bool {
	if failure == nil {
		return false
	}
	info, _ := failure.Class.Info()
	return slices.Contains([]report.Status{report.StatusWorkspaceIncomplete, report.StatusBootstrapFailed, report.StatusStopped}, info.Status) ||
		failure.Class == report.DiskFull || failure.Class == report.PidsExhausted
}

// hubSteps words the steps of the hub's bootstrap, by how its errors begin.
var hubSteps = [][2]string{
	{"restore checkpoint", "restore its checkpoint"}, {"install clawguest", "install clawguest"}, {"check the workspace", "check the workspace"},
	{"start openclaw install", "install OpenClaw"}, {"install openclaw", "install OpenClaw"}, {"verify openclaw", "install OpenClaw"},
	{"onboard openclaw", "set OpenClaw up"}, {"apply the policy", "set OpenClaw up"}, {"start the gateway", "start the agent"},
	{"could not download", "download the bridge"}, {"start claw-bridge", "start the bridge"}, {"install gh cli", "install GitHub's command line"},
	{"configure gh token", "get a GitHub token"}, {"verify gh auth", "sign in to GitHub with the App's token"},
	{"verify configured repositories", "read the repositories on GitHub"}, {"clone repos", "clone the repositories"},
}

// bootstrapFailure says which step of a claw's bootstrap failed, and is empty if none did. It does
// not quote the hub's diagnostic, which holds the output of commands in the sandbox.
func bootstrapFailure(claw Claw) string {
	first, _, _ := strings.Cut(claw.Diagnostic, "\n")
	_, rest, failed := strings.Cut(first, "bootstrap failed: ")
	if !failed {
		return ""
	}
	for _, step := range hubSteps {
		if strings.HasPrefix(rest, step[0]) {
			return "the hub could not " + step[1]
		}
	}
	return "the hub could not prepare the sandbox"
}

// publicCause is what a claw's record says of a failure. It is empty for none.
func publicCause(failure *report.Failure) string {
	if !hasCause(failure) {
		return ""
	}
	return clause(*failure)
}

// sentences joins those that are not empty into a line of the chat.
func sentences(parts ...string) string {
	var text []string
	for _, part := range parts {
		if part != "" {
			text = append(text, strings.ToUpper(part[:1])+strings.TrimSuffix(part[1:], ".")+".")
		}
	}
	return prefix + strings.Join(text, " ")
}

func adviceOn(failure *report.Failure) string {
	if failure == nil {
		return ""
	}
	if failure.Class == report.TurnInterrupted {
		return advice[report.Class(failure.Reason)] // the reason is the class of the death
	}
	return advice[failure.Class]
}

func troubleLine(failure report.Failure) string {
	return sentences(clause(failure), advice[failure.Class])
}

func restartingLine(failure report.Failure) string {
	return sentences(clause(failure), "It is being restarted")
}

// continuingLine leaves out the cause if the last line gave it.
func continuingLine(interruption *report.Failure, causeGiven bool) string {
	const promise = "the hub will ask it to finish the interrupted turn as soon as it is free"
	if causeGiven || interruption == nil {
		return sentences("The agent is running again, and " + promise)
	}
	return sentences(clause(*interruption), "The agent is running, and "+promise)
}

func stoppedLine(failure *report.Failure) string {
	if failure == nil {
		return sentences("The agent was stopped from inside its sandbox, with no failure")
	}
	return sentences(clause(*failure), "The agent is not running")
}

func lostLine(failure *report.Failure) string {
	return sentences("Contact with the sandbox has been lost", beforeThat(publicCause(failure)))
}

func endedLine(cause string) string {
	return sentences("The hub has given up this sandbox", beforeThat(cause))
}

func notStartedLine(cause, advice string) string {
	return sentences("The agent was not started", cause, advice)
}

func notReplacedLine(cause, first string) string {
	return sentences("No new sandbox came up", cause, earlierLoss(first), checkHubLog)
}

func earlierLoss(cause string) string {
	if cause == "" {
		return ""
	}
	return "An earlier sandbox was given up: " + cause
}

func beforeThat(cause string) string {
	if cause == "" {
		return ""
	}
	return "Before that: " + cause
}

// verdict is why a run cannot go on.
type verdict struct {
	// because is empty if the failure is reason enough. failure may be nil if it is not.
	because string
	failure *report.Failure
	// lost says that the whole sandbox seems to be gone.
	lost bool
}

func (v verdict) chatLine() string {
	next := adviceOn(v.failure)
	if strings.HasPrefix(next, tryAgain) || v.because != "" && next != largerSandbox {
		next = "" // a stopped claw takes no message
	}
	return sentences(v.because, publicCause(v.failure), "This sandbox is given up; a workflow run with attempts left gets a new one", next)
}

// stopReason opens with a phrase that the hub's classifier knows, so that a workflow run gets a new sandbox.
func (v verdict) stopReason() string {
	var status report.Status
	if v.failure != nil {
		info, _ := v.failure.Class.Info()
		status = info.Status
	}
	opening := "agent unresponsive: "
	switch {
	case v.lost:
		opening = "provider lost: "
	case status == report.StatusWorkspaceIncomplete:
		opening = "workspace incomplete: "
	case status == report.StatusBootstrapFailed:
		opening = "bootstrap failed: "
	}
	return opening + strings.TrimPrefix(v.cause(), opening)
}

func (v verdict) cause() string {
	cause := publicCause(v.failure)
	if v.because != "" && cause != "" {
		cause = "; " + cause
	}
	return v.because + cause
}
