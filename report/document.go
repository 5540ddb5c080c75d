package report

import "time"

// Status is the one word that says how a guest stands.
type Status string

// The statuses, in order of precedence.
const (
	StatusOffline             Status = "offline"
	StatusStopped             Status = "stopped"
	StatusWorkspaceIncomplete Status = "workspace_incomplete"
	StatusBootstrapFailed     Status = "bootstrap_failed"
	StatusStarting            Status = "starting"
	StatusModelTimeout        Status = "model_timeout"
	StatusDegraded            Status = "degraded"
	StatusRunning             Status = "running"
	StatusIdle                Status = "idle"
)

// Document is what `clawguest status --json` prints and a receiver serves.
type Document struct {
	ID          string `json:"id"`
	Incarnation string `json:"incarnation"`
	Status      Status `json:"status"`
	// Terminal means that nothing changes until someone acts.
	Terminal bool      `json:"terminal"`
	LastSeen time.Time `json:"last_seen"`
	// Failure is the highest of Conditions, the failures that are active now.
	Failure    *Failure  `json:"failure"`
	Conditions []Failure `json:"conditions"`
	// LastFailure is the latest one raised. It survives recovery and new runs.
	LastFailure  *Failure              `json:"last_failure"`
	Warnings     []Note                `json:"warnings"`
	Processes    []Process             `json:"processes"`
	Capabilities map[string]Capability `json:"capabilities"`
	Checks       []Check               `json:"checks"`
	Turn         *Turn                 `json:"turn"`
	Memory       *Memory               `json:"memory,omitempty"`
	Run          *Run                  `json:"run,omitempty"`
	// Labels are those of the run. A receiver adds the ones that the platform has vouched for, which win.
	Labels map[string]string `json:"labels,omitempty"`
}

// Ready reports whether the agent is alive and has been ready.
func (d Document) Ready() bool {
	return d.Status != StatusOffline && len(d.Processes) > 0 &&
		d.Processes[0].Name == Agent && d.Processes[0].State == ProcessRunning
}

// Presence is what a fold cannot learn from reports: whether the guest lives.
type Presence struct {
	// Alive is a held lock locally, and recent heartbeats at a receiver.
	Alive bool
	// MayReturn is true at a receiver, where silence may be the network's.
	MayReturn bool
	LastSeen  time.Time
	// Heartbeat is the latest one, if any.
	Heartbeat Heartbeat
}

// Heartbeat carries what changes too often to be worth a report.
type Heartbeat struct {
	Memory *Memory `json:"memory,omitempty"`
	Turn   *Turn   `json:"turn,omitempty"`
}

// Memory is the sandbox's use of memory, without reclaimable cache.
type Memory struct {
	UsedBytes int64 `json:"used_bytes"`
	// LimitBytes is 0 when the sandbox has no limit.
	LimitBytes int64 `json:"limit_bytes"`
}

// What a turn can wait on. A turn that makes progress shows only the first three.
const (
	WaitingOnModel    = "model"
	WaitingOnTool     = "tool"
	WaitingOnApproval = "approval"
	WaitingOnNetwork  = "network"
	WaitingOnInput    = "input"
	WaitingOnLock     = "lock"
	WaitingOnServer   = "server"
	WaitingOnTimer    = "timer"
	WaitingOnReader   = "reader"
)

// Turn describes the running turn that has waited longest.
type Turn struct {
	WaitingOn string    `json:"waiting_on"`
	Since     time.Time `json:"since"`
	// Running is the number of turns in progress.
	Running int `json:"running"`

	// Attempt counts the model calls that have failed in a row, while the agent tries
	// again. Class, Reason and HTTPStatus say how the latest one failed.
	Attempt    int    `json:"attempt,omitempty"`
	Class      Class  `json:"class,omitempty"`
	Reason     string `json:"reason,omitempty"`
	HTTPStatus int    `json:"http_status,omitempty"`
}
