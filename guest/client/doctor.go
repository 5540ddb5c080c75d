package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/clawguest/clawguest/guest/control"
	"github.com/clawguest/clawguest/guest/guestlog"
	"github.com/clawguest/clawguest/guest/journal"
	"github.com/clawguest/clawguest/guest/uplink"
	"github.com/clawguest/clawguest/internal/ancestor"
)

// Diagnosis is the outcome of one of the doctor's checks.
type Diagnosis struct {
	Subject string
	// Detail says what was found, unless Err says what went wrong.
	Detail string
	Err    error
}

// Doctor checks the state folder, the journal, the running guest and the way to the hub. It changes no status.
func (c *Client) Doctor(ctx context.Context) []Diagnosis {
	all := []Diagnosis{c.diagnoseFolder(), c.diagnoseJournal()}
	running := c.GuestRuns()
	if c.settings.Hub != "" || !running {
		detail, err := uplink.Diagnose(ctx, c.settings.HubTarget(cmp.Or(c.settings.ID, c.Status().ID)))
		all = append(all, Diagnosis{"hub", detail, err})
	}
	if !running {
		return append(all, Diagnosis{Subject: "guest", Detail: "none is running"})
	}
	// The running guest may have another address, token or proxy than this shell.
	ctx, cancel := context.WithTimeout(ctx, uplink.DiagnoseTimeout+socketDelay)
	defer cancel()
	answer, err := c.ask(ctx, control.Request{Action: control.ProbeHub})
	if answer.Action == "" {
		return append(all, Diagnosis{Subject: "guest", Err: err})
	}
	return append(all, Diagnosis{Subject: "guest", Detail: "answers"}, Diagnosis{"guest's hub", answer.Message, err})
}

// diagnoseFolder writes a file in the folder, or where the folder would be made.
func (c *Client) diagnoseFolder() Diagnosis {
	dir := c.settings.StateDir
	existing, detail := ancestor.Existing(dir), dir+" can be written"
	if existing != dir {
		detail = dir + " does not exist yet, and can be made"
	}
	file, err := os.CreateTemp(existing, ".doctor-")
	if err == nil {
		_, err = file.Write(make([]byte, 4096))
		err = errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	if err != nil {
		err = fmt.Errorf("cannot write in %s: %w. Point CLAWGUEST_STATE_DIR at a writable folder with room in it", existing, err)
	}
	return Diagnosis{"state folder", detail, err}
}

func (c *Client) diagnoseJournal() Diagnosis {
	doc := c.Status()
	detail := fmt.Sprintf("guest %s is %s; its log is %s", doc.ID, doc.Status, guestlog.Path(c.settings.StateDir))
	return Diagnosis{"journal", detail, cmp.Or(c.Journal.Err(), journal.CheckWritable(c.settings.StateDir))}
}
