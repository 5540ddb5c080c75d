package turns

import (
	"slices"
	"strings"
	"time"

	"github.com/clawguest/clawguest/internal/capped"
	"github.com/clawguest/clawguest/report"
)

// maxSessions limits the sessions whose creation time is kept.
const maxSessions = 256

// Session describes the conversation that a turn belongs to.
type Session struct {
	// Subject identifies the session, and is its name in reports. See [Store.Subject].
	Subject string
	// Profile selects the session's entry in [Models].
	Profile string
	// Background marks a session that nobody can ask to continue, such as a sub-agent's
	// or a scheduled job's. Its turns clear no other session's failure, and are
	// reported as interrupted only as a part of their parent's.
	Background bool
}

const subAgentPrefix = report.SubAgentPrefix

// SubAgentSubject returns the subject for a background session that does a part of another
// session's work. Its failures are failures, where those of other background sessions are warnings.
func SubAgentSubject(subject string) string { return subAgentPrefix + subject }

func isSubAgent(subject string) bool { return strings.HasPrefix(subject, subAgentPrefix) }

// scheduled reports whether the session runs on a timer, apart from the work that was asked for.
func (s Session) scheduled() bool { return s.Background && !isSubAgent(s.Subject) }

// sessionTime records when a session was created.
type sessionTime struct {
	subject string
	created time.Time
}

// SessionCreated records that a session was created or reset. A good turn in it then
// clears the earlier failures of every session.
func (j *Judge) SessionCreated(subject string, now time.Time) {
	j.sessions = slices.DeleteFunc(j.sessions, func(s sessionTime) bool { return s.subject == subject })
	j.sessions = capped.Append(j.sessions, sessionTime{subject, now}, maxSessions)
}

// SessionCreatedAt returns when a session was created, or the zero time if that was not seen.
func (j *Judge) SessionCreatedAt(subject string) time.Time {
	if i := slices.IndexFunc(j.sessions, func(s sessionTime) bool { return s.subject == subject }); i >= 0 {
		return j.sessions[i].created
	}
	return time.Time{}
}
