// Package recorder takes reports to the journal, the log and the hub.
package recorder

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/clawguest/clawguest/guest/journal"
	"github.com/clawguest/clawguest/guest/settings"
	"github.com/clawguest/clawguest/guest/uplink"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/redact"
)

// DeliveryTimeout is all that an unreachable hub can add to a command.
const DeliveryTimeout = 2 * time.Second

// Recorder is a journal with its way to the hub.
type Recorder struct {
	Journal *journal.Writer
	Uplink  *uplink.Uplink
}

// New reports under the journal's id, so that nothing is filed under another. onTrouble is that of [uplink.Options].
func New(s settings.Settings, writer *journal.Writer, onTrouble func(error)) (*Recorder, error) {
	link, err := uplink.New(uplink.Options{
		Target: s.HubTarget(writer.ID()), Source: writer, Sealed: writer, OnTrouble: onTrouble,
		// Beside a running guest this fails, and rightly, since the warnings are then about that guest's hub.
		Emit:     func(r report.Report) { _ = Record(writer, r) },
		Warnings: func() []report.Note { return writer.Document().Warnings },
	})
	return &Recorder{writer, link}, err
}

// Emit records reports, and wakes the uplink.
func (r *Recorder) Emit(reports ...report.Report) {
	if err := Record(r.Journal, reports...); err != nil {
		log.Printf("dropped a %s report: %v", reports[0].Kind, err)
	}
	r.Uplink.Wake()
}

// Persist tries the hub until it has every report of a run that has ended, or ctx ends.
func (r *Recorder) Persist(ctx context.Context) error {
	for {
		// A new run in the folder delivers them for as long as it lasts, and may end first.
		if err := r.Uplink.Persist(ctx); err != nil || !r.Journal.Undelivered() {
			return err
		}
		if !sleep.For(ctx, time.Second) {
			return ctx.Err()
		}
	}
}

// Deliver sends what the hub lacks. After an error the journal keeps it for the next sender.
func (r *Recorder) Deliver(timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	err := r.Uplink.Flush(ctx)
	if err != nil {
		log.Print(err)
	}
	return err
}

// Record is [journal.Writer.Record] that also logs the reports.
func Record(writer *journal.Writer, reports ...report.Report) error {
	if err := writer.Record(reports...); err != nil {
		return err
	}
	for _, r := range reports {
		logReport(r)
	}
	return nil
}

// logReport puts a report in the guest's log, on one line.
func logReport(r report.Report) {
	parts := []string{string(r.Kind) + ":"}
	add := func(format string, args ...any) { parts = append(parts, fmt.Sprintf(format, args...)) }
	if p := r.Process; p != nil {
		add("%s is %s (pid %d)", p.Name, p.State, p.PID)
	}
	switch note := cmp.Or(r.Warning, r.Notice); {
	case r.Failure != nil:
		add("%s: %s", r.Failure.Class, r.Failure.Message)
	case r.Recovery != nil:
		add("%s %s", r.Recovery.Class, r.Recovery.Subject)
	case note != nil:
		add("%s %s", note.Code, note.Message)
	case r.Command != nil:
		add("%s: %s", r.Command.Action, r.Command.Message)
	case r.Run != nil && r.Run.ExitCode != nil:
		add("exit code %d", *r.Run.ExitCode)
	case r.Run != nil:
		add("clawguest %s", r.Run.GuestVersion)
	}
	for _, check := range r.Checks {
		add("%s %s;", check.Name, check.Result)
	}
	log.Print(strings.Join(parts, " "))
}

// ShortLine keeps both ends of an error, in a line that leaves room for the cause in ElasticClaw's 1,200 bytes.
func ShortLine(err error) string {
	const limit = 160
	text := redact.Text(err.Error())
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit/2]+"…"+text[len(text)-limit/2:], "")
	}
	return text + "; see clawguest doctor"
}
