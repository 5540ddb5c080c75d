package control

import (
	"net"
	"time"

	"github.com/clawguest/clawguest/guest/postmortem"
	"github.com/clawguest/clawguest/guest/uplink"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/probes"
	"github.com/clawguest/clawguest/report"
)

// Action is a [report.Action], or one of those below.
type Action = report.Action

// Request asks something of the running guest.
type Request struct {
	// Version is set by [Ask], since the guest may be of another release than the command.
	Version int           `json:"v"`
	Action  report.Action `json:"action"`
	// Key is set by [Ask], from the state folder.
	Key string `json:"key,omitempty"`
	// Expires is set by [Ask]. A guest that was stopped must not act on a request that its caller has given up on.
	Expires time.Time `json:"expires,omitzero"`

	Hub    *uplink.Target `json:"hub,omitempty"`
	Record *Record        `json:"record,omitempty"`
}

// The actions that only a command can ask for, and no hub.
const (
	// UseHub has the guest report to Request.Hub from now on.
	UseHub report.Action = "use_hub"
	// ShareHub has it give Answer.Hub, to a run that its agent has started.
	ShareHub report.Action = "share_hub"
	// ProbeHub has it try an exchange with its own hub.
	ProbeHub report.Action = "probe_hub"
	// Append has it take in Request.Record.
	Append report.Action = "append"
	// Status has it give Answer.Status and Answer.Command.
	Status report.Action = "status"
	// PostMortem has it give Answer.PostMortem.
	PostMortem report.Action = "postmortem"
	// Deliver has it send what its hub lacks, if that is the hub at Request.Hub's address.
	Deliver report.Action = "deliver"
)

// Record is what a command has found.
type Record struct {
	Reports []report.Report `json:"reports"`
	// Repos are required in Workspace from now on.
	Workspace string        `json:"workspace,omitempty"`
	Repos     []probes.Repo `json:"repos,omitempty"`
}

// Answer is the guest's answer.
type Answer struct {
	report.CommandOutcome
	Status     *report.Document       `json:"status,omitempty"`
	PostMortem *postmortem.PostMortem `json:"postmortem,omitempty"`
	Hub        *uplink.Target         `json:"hub,omitempty"`
	// Command is the hash of what the guest runs, and where.
	Command string `json:"command,omitempty"`
	// OtherHub says that a Deliver was not for this guest's hub.
	OtherHub bool `json:"other_hub,omitempty"`
	// HeldOpen says that the connection stays open until the guest has left the folder.
	HeldOpen bool `json:"held_open,omitempty"`

	conn net.Conn
	// Guest is the process that answered. It is the zero value if that is in another pid namespace.
	Guest proc.ID `json:"-"`
	// SamePIDs says that a pid means the same process to the guest as here.
	SamePIDs bool `json:"-"`
}
