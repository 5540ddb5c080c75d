package turnwatch

import (
	"time"

	"github.com/clawguest/clawguest/agent/openclaw/wsclient"
	"github.com/clawguest/clawguest/agent/turns"
)

// Before 2026.8 no event tells an observer that a command waits for an approval, so the
// tracker asks the plugin about a command that has no result yet. OpenClaw decides on an
// approval before it runs a command, so a few questions are enough, however long that runs.
const (
	firstApprovalCheck = time.Second
	lastApprovalCheck  = time.Minute
)

// approvalCheck schedules the questions about one turn's command.
type approvalCheck struct {
	// startedAt is when the command was called. due is zero if no question is to come.
	startedAt, due time.Time
}

// noteTool starts or ends the questions about a turn.
func (tr *tracker) noteTool(t *turns.Turn, e *wsclient.Event, now time.Time) {
	if e.Tool.Name != "exec" {
		return
	}
	tr.runs[t].approval = approvalCheck{}
	if e.Phase == "start" && tr.calls.connected {
		tr.runs[t].approval = approvalCheck{now, now.Add(firstApprovalCheck)}
	}
}

// approvalsDue reports whether to ask now, and doubles the wait of each turn that wanted it.
func (tr *tracker) approvalsDue(now time.Time) (ask bool) {
	for t, r := range tr.runs {
		check := &r.approval
		if check.due.IsZero() || now.Before(check.due) {
			continue
		}
		ask = ask || t.Open()
		if waited := now.Sub(check.startedAt); waited < lastApprovalCheck {
			check.due = now.Add(waited)
		} else {
			check.due = time.Time{}
		}
	}
	return ask
}

// approvalsListed handles the sessions that wait for an approval.
func (tr *tracker) approvalsListed(sessions []wsclient.Session, now time.Time) {
	for _, session := range sessions {
		if t := tr.latestIn(tr.subjectOf(session.Key), (*turns.Turn).Open); t != nil && !tr.runs[t].approval.startedAt.IsZero() {
			tr.runs[t].approval = approvalCheck{}
			tr.judge.Observe(t, now, turns.ApprovalRequested{})
		}
	}
}
