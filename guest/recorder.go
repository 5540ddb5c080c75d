package guest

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
	"github.com/clawguest/clawguest/report/catalog"
)

// deliveryTimeout is all that an unreachable hub can add to a command.
const deliveryTimeout = 2 * time.Second

// recorder takes reports to the journal, the log and the hub.
type recorder struct {
	journal *journal.Writer
	uplink  *uplink.Uplink
}

// newRecorder reports under the journal's id, so that nothing is filed under another.
func newRecorder(s settings.Settings, writer *journal.Writer) (*recorder, error) {
	link, err := uplink.New(uplink.Options{
		Target: s.HubTarget(writer.ID()), Source: writer, Sealed: writer,
		// Beside a running guest this fails, and rightly, since the warnings are then about that guest's hub.
		Emit:     func(r report.Report) { _ = recordAndLog(writer, r) },
		Warnings: func() []report.Note { return writer.Document().Warnings },
	})
	return &recorder{writer, link}, err
}

func (r *recorder) emit(reports ...report.Report) {
	if err := recordAndLog(r.journal, reports...); err != nil {
		log.Printf("dropped a %s report: %v", reports[0].Kind, err)
	}
	r.uplink.Wake()
}

// persist tries the hub until it has every report of a run that has ended, or ctx ends.
func (r *recorder) persist(ctx context.Context) error {
	for {
		// A new run in the folder delivers them for as long as it lasts, and may end first.
		if err := r.uplink.Persist(ctx); err != nil || !r.journal.Undelivered() {
			return err
		}
		if !sleep.For(ctx, time.Second) {
			return ctx.Err()
		}
	}
}

// deliver sends what the hub lacks. After an error the journal keeps it for the next sender.
func (r *recorder) deliver(timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	err := r.uplink.Flush(ctx)
	if err != nil {
		log.Print(err)
	}
	return err
}

// checklistReports gives the reports for findings. It stamps their failures, so that a caller prints the journal's time.
func checklistReports(findings []catalog.Finding, capabilities map[string]report.Capability) []report.Report {
	now := time.Now().UTC()
	for _, finding := range findings {
		if finding.Failure != nil && finding.Failure.At.IsZero() {
			finding.Failure.At = now
		}
	}
	return catalog.Checklist(findings, capabilities)
}

func recordAndLog(writer *journal.Writer, reports ...report.Report) error {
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
