package client

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/clawguest/clawguest/guest/control"
	"github.com/clawguest/clawguest/guest/journal"
	"github.com/clawguest/clawguest/guest/recorder"
	"github.com/clawguest/clawguest/guest/uplink"
	"github.com/clawguest/clawguest/report"
)

// appendTimeout is how long a command waits for the guest to say that it has taken its reports.
const appendTimeout = 5 * time.Second

// record hands what a command found to the running guest, or else appends it, and then
// delivers it, since the sandbox may be deleted as soon as the command returns. A
// failure is not the command's, and gets a line of its own.
func (c *Client) record(record control.Record) {
	if c.GuestRuns() && !c.ownsID(c.Status().ID) {
		c.recordApart(record.Reports)
		return
	}
	writer := journal.NewWriter(c.settings.StateDir, c.settings.JournalOptions())
	defer writer.Close()
	switch err := c.store(writer, record); {
	case errors.Is(err, control.ErrSilent):
		c.say("the guest is paused or stuck, and records this when it goes on")
	case err != nil:
		c.say("this is not in the status: " + err.Error())
	case !c.GuestRuns() || !c.deliverThroughGuest():
		c.deliver(writer)
	}
}

// store gets a record into the journal, whose writer may change meanwhile as a guest starts or ends.
func (c *Client) store(writer *journal.Writer, record control.Record) (err error) {
	if len(record.Reports) == 0 {
		return nil
	}
	for range 3 {
		if c.GuestRuns() {
			err = c.handOver(record)
		} else {
			err = c.append(writer, record.Reports)
		}
		if !errors.Is(err, journal.ErrHeld) && !errors.Is(err, control.ErrNoGuest) && !errors.Is(err, control.ErrHungUp) {
			break
		}
	}
	return err
}

func (c *Client) handOver(record control.Record) error {
	ctx, cancel := context.WithTimeout(context.Background(), appendTimeout)
	defer cancel()
	_, err := c.ask(ctx, control.Request{Action: control.Append, Record: &record})
	return err
}

// append does not fail for a disk that refuses the reports, since they can still be delivered.
func (c *Client) append(writer *journal.Writer, reports []report.Report) error {
	if err := recorder.Record(writer, reports...); err != nil {
		return err
	}
	if err := writer.Err(); err != nil {
		c.say(recorder.ShortLine(err))
	}
	return nil
}

// ownsID reports whether this command may speak for that guest id: it was given the same, or none.
func (c *Client) ownsID(id string) bool { return cmp.Or(c.settings.ID, id) == id }

// recordApart sends reports under this command's own id, and leaves out the folder, which a run with another is using.
func (c *Client) recordApart(reports []report.Report) {
	c.say("a run with another id is using the state folder, so this is not in its status; give each id its own CLAWGUEST_STATE_DIR")
	dir, err := os.MkdirTemp("", "clawguest-")
	if err != nil {
		c.say(recorder.ShortLine(err))
		return
	}
	defer os.RemoveAll(dir)
	writer := journal.NewWriter(dir, c.settings.JournalOptions())
	defer writer.Close()
	writer.Append(reports...)
	c.deliver(writer)
}

// deliverThroughGuest has the running guest deliver, which it does with a heartbeat. It reports
// whether that has settled the matter, or this command's own hub is still to be tried.
func (c *Client) deliverThroughGuest() bool {
	ctx, cancel := context.WithTimeout(context.Background(), recorder.DeliveryTimeout+time.Second)
	defer cancel()
	answer, err := c.ask(ctx, control.Request{Action: control.Deliver, Hub: &uplink.Target{Address: c.settings.Hub}})
	if err != nil && answer.Action != "" {
		c.say(recorder.ShortLine(err))
		return true
	}
	return err == nil && !answer.OtherHub
}

func (c *Client) deliver(writer *journal.Writer) {
	if !c.ownsID(writer.ID()) {
		return
	}
	sender, err := recorder.New(c.settings, writer, nil)
	if err == nil {
		err = sender.Deliver(recorder.DeliveryTimeout)
	}
	if err != nil {
		c.say(recorder.ShortLine(err))
	}
}
