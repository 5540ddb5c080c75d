package report

import "time"

// Failure is something wrong, with its cause and its cure. Its text comes from a
// fixed catalog and from names that the operator configured, never from the agent.
type Failure struct {
	Class Class `json:"class"`
	// Reason narrows the class, such as "missing" for a repository.
	Reason string `json:"reason"`
	// CauseID names the catalog's entry that worded the failure. It is stable across releases.
	CauseID string `json:"cause_id,omitempty"`
	// Subject tells apart failures of one class: a check's name, a process's
	// name, or an opaque name for a session.
	Subject string `json:"subject,omitempty"`
	// Status is the status that the class brings about. A fold reads it only for
	// a class that it does not know.
	Status  Status `json:"status,omitempty"`
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
	// Guidance is text that a hub may pass on to the agent.
	Guidance  string    `json:"guidance,omitempty"`
	Retryable bool      `json:"retryable"`
	At        time.Time `json:"at"`
	Evidence  Evidence  `json:"evidence"`
	// Source is [SourcePlatform] or empty. Only a receiver sets it.
	Source string `json:"source,omitempty"`
}

// SourcePlatform marks a cause that came from the platform which ran the sandbox, and not from the guest.
const SourcePlatform = "platform"

// Evidence holds the measurements behind a verdict. A field is absent when it
// was not measured.
type Evidence struct {
	// ExitCode and Signal stay apart, since 128+signal would hide a plain `exit 137`.
	ExitCode *int   `json:"exit_code,omitempty"`
	Signal   string `json:"signal,omitempty"`
	// OOMKills is how far the cgroup's counter rose. It is absent when the counter cannot be read.
	OOMKills *int64 `json:"oom_kills,omitempty"`

	LimitBytes int64 `json:"limit_bytes,omitempty"`
	UsedBytes  int64 `json:"used_bytes,omitempty"`
	PeakBytes  int64 `json:"peak_bytes,omitempty"`
	// TreeBytes is the resident size of the agent and its descendants, up to UsedBytes.
	TreeBytes  int64  `json:"tree_bytes,omitempty"`
	FreeBytes  *int64 `json:"free_bytes,omitempty"`
	FreeInodes *int64 `json:"free_inodes,omitempty"`

	UptimeMS   int64 `json:"uptime_ms,omitempty"`
	DurationMS int64 `json:"duration_ms,omitempty"`
	// Count is how many of the thing that the message names: calls, processes, restarts.
	Count      int64 `json:"count,omitempty"`
	Port       int   `json:"port,omitempty"`
	PID        int   `json:"pid,omitempty"`
	HTTPStatus int   `json:"http_status,omitempty"`
	// WaitingOn is what a stalled turn waits on: one of the WaitingOn constants.
	WaitingOn string `json:"waiting_on,omitempty"`
	// Program is the stuck command's name, if that is a well-known one.
	Program string `json:"program,omitempty"`

	// PostMortem comes with a death and with a failed start.
	PostMortem *PostMortem `json:"postmortem,omitempty"`
}

// PostMortem is what led up to a failure, in numbers and in names from closed lists.
type PostMortem struct {
	// Memory is the sandbox's use of memory in the last minutes, oldest first.
	Memory []MemorySample `json:"memory,omitempty"`
	// Largest are the largest processes when they were last measured, largest first.
	Largest []ProcessSize `json:"largest,omitempty"`
	// Signatures name known patterns at the end of the agent's output, such as
	// "disk_full". They are hints, and never change the class.
	Signatures []string `json:"signatures,omitempty"`
}

// MemorySample is one point of the memory curve before a failure.
type MemorySample struct {
	// BeforeMS is how long before the failure it was measured.
	BeforeMS  int64 `json:"before_ms"`
	UsedBytes int64 `json:"used_bytes"`
}

// ProcessSize is the resident size of a process.
type ProcessSize struct {
	// Name is "agent", a well-known program's name, or "other".
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
}

// Recovery names a failure that is no longer active.
type Recovery struct {
	Class   Class  `json:"class"`
	Subject string `json:"subject,omitempty"`
}

// status is the status that f brings about on its own.
func (f *Failure) status() Status {
	if info, known := f.Class.Info(); known {
		return info.Status
	}
	switch f.Status {
	case StatusStopped, StatusWorkspaceIncomplete, StatusBootstrapFailed, StatusModelTimeout:
		return f.Status
	default:
		return StatusDegraded
	}
}
