package guest

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"runtime"
	"strings"
	"time"

	"github.com/clawguest/clawguest/guest/journal"
	"github.com/clawguest/clawguest/guest/settings"
	"github.com/clawguest/clawguest/guest/uplink"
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
	record := func(r report.Report) {
		// A running guest's warnings are about its own hub.
		if !writer.BesideGuest() {
			appendAndLog(writer, r)
		}
	}
	link, err := uplink.New(uplink.Options{
		Target: s.HubTarget(writer.ID()), Source: writer, Sealed: writer, Emit: record,
		Warnings: func() []report.Note { return writer.Document().Warnings },
	})
	return &recorder{writer, link}, err
}

func (r *recorder) emit(reports ...report.Report) {
	r.journal.AppendThen(r.sendFirst, reports...)
	for _, recorded := range reports {
		logReport(recorded)
	}
}

// sendFirst wakes the uplink and yields to it. A run has one thread, so the cause of a death
// would otherwise wait for the sync of the disk and for the sweep of the process table.
func (r *recorder) sendFirst() {
	r.uplink.Wake()
	runtime.Gosched()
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

func appendAndLog(writer *journal.Writer, reports ...report.Report) {
	writer.Append(reports...)
	for _, r := range reports {
		logReport(r)
	}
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
