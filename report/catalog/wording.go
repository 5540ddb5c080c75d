package catalog

import (
	"cmp"

	"github.com/clawguest/clawguest/report"
)

// ForAnyAgent rewords a turn's cause for an agent that is not OpenClaw. The result names
// no part of OpenClaw, and neither a flag nor a command that works only with it.
func ForAnyAgent(c Cause) Cause { return cmp.Or(forAnyAgent[c], c) }

// forAnyAgent maps a cause to its rewording. The entries are registered in the order of this list.
var forAnyAgent = rewordings([]rewording{
	{[]Cause{TurnTimedOut, TurnFallbacksTimedOut, TurnFallbackUntried}, Cause{Reason: "timed_out", Sentence: "model call timed out",
		Remedy: "Send the prompt again. If it keeps happening, check the provider's status or use another model."}},
	{[]Cause{TurnUnauthorized}, Cause{Remedy: "Replace the provider's key, then send the prompt again."}},
	{[]Cause{TurnUnpaid}, Cause{Remedy: "Add credit to the provider's account, then send the prompt again."}},
	{[]Cause{TurnRateLimited}, Cause{Remedy: "Wait and send the prompt again, or use another model."}},
	{[]Cause{TurnOverflowed}, Cause{Sentence: "session does not fit the model's context"}},
	{[]Cause{TurnProviderFailed}, Cause{Remedy: sendAgain}},
	{[]Cause{TurnProviderStatus}, Cause{Remedy: sendAgain}},
	{[]Cause{TurnEmpty}, Cause{Remedy: sendAgain}},
	{[]Cause{TurnProviderUnreachable}, Cause{Remedy: "Check that the sandbox can reach the provider, then send the prompt again."}},
	{[]Cause{TurnModelUnknown}, Cause{Sentence: "model is unknown to its provider", Remedy: "Correct the model's name, then send the prompt again."}},
	{[]Cause{TurnFailed}, Cause{Remedy: "Send the prompt again. With --seal-to, the post-mortem has the error."}},
	{[]Cause{TurnDeadline}, Cause{Remedy: "Raise the agent's limit on a turn's time, or ask it to continue."}},
	{[]Cause{TurnCutShort}, Cause{Remedy: askToContinue}},
	{[]Cause{TurnAwaitsApproval}, Cause{Remedy: "Answer the request. If nobody attends this agent, start it with approvals off."}},
	{[]Cause{TurnStalled}, Cause{Remedy: "Restart the agent, and send the prompt again."}},
	{[]Cause{TurnRestarted}, Cause{Remedy: askToContinue}},
	{[]Cause{TurnUnended}, Cause{Remedy: askToContinue}},
	{[]Cause{turnAgentEnded[report.OOMKilled]}, Cause{Remedy: askToContinue}},
	{[]Cause{turnAgentEnded[report.HeapExhausted]}, Cause{Remedy: askToContinue}},
	{[]Cause{turnAgentEnded[report.Killed]}, Cause{Remedy: askToContinue}},
	{[]Cause{turnAgentEnded[report.Crashed]}, Cause{Remedy: askToContinue}},
	{[]Cause{turnAgentEnded[report.Exited]}, Cause{Remedy: askToContinue}},
	{[]Cause{turnAgentVanished}, Cause{Remedy: askToContinue}},
})

const (
	sendAgain     = "Send the prompt again, or use another model."
	askToContinue = "Send a prompt that asks the agent to continue."
)

// rewording gives one wording to some causes. What it leaves empty stays as in the first of them.
type rewording struct {
	of      []Cause
	changes Cause
}

func rewordings(list []rewording) map[Cause]Cause {
	table := map[Cause]Cause{}
	for _, r := range list {
		c := r.of[0]
		c.Reason, c.Sentence, c.Remedy = cmp.Or(r.changes.Reason, c.Reason), cmp.Or(r.changes.Sentence, c.Sentence), cmp.Or(r.changes.Remedy, c.Remedy)
		c.ID += "_any_agent"
		cause(c)
		for _, original := range r.of {
			table[original] = c
		}
	}
	return table
}
