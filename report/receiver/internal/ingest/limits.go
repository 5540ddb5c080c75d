package ingest

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/wire"
)

const (
	// DefaultMaxFacts is the default of [Limits].MaxFacts.
	DefaultMaxFacts = 1000
	// maxStatusWeight bounds the memory that one guest's status takes. A report of at most
	// lightWeight is taken regardless, since it may be the one that clears a fact.
	maxStatusWeight = 512 << 10
	lightWeight     = 1 << 10
)

// cost is the number of ordinary reports that something of that size counts as.
func cost(bytes int) int { return 1 + bytes/(4<<10) }

// weight estimates the bytes that reports take in memory.
func weight(reports ...report.Report) (total int) {
	const bytesPerEntry = 200
	for _, r := range reports {
		total += proto.Size(wire.FromReport(r)) + bytesPerEntry*(len(r.Checks)+len(r.Capabilities))
	}
	return total
}

// clipLists bounds the lists in a failure's evidence. To refuse the report would hide a death.
func clipLists(r report.Report) report.Report {
	const maxCurve, maxNames = 256, 32
	if r.Failure != nil && r.Failure.Evidence.PostMortem != nil {
		p := r.Failure.Evidence.PostMortem
		p.Memory = slices.Clone(p.Memory[max(0, len(p.Memory)-maxCurve):])
		p.Largest = slices.Clone(p.Largest[:min(len(p.Largest), maxNames)])
		p.Signatures = slices.Clone(p.Signatures[:min(len(p.Signatures), maxNames)])
	}
	return r
}

// withoutClaims removes what a guest may not say: that a cause is the platform's word, or labels that break the limits.
// To refuse the report would hide a run, or its death.
func withoutClaims(r report.Report) report.Report {
	if r.Failure != nil {
		r.Failure.Source = ""
	}
	if report.CheckLabels(r.Labels) != nil {
		r.Labels = nil
	}
	return r
}

// Check returns [ErrInvalid] for a delivery that no correct guest sends.
func Check(d *wire.Delivery) error {
	if err := wire.CheckName(d.GetIncarnation()); err != nil {
		return fmt.Errorf("%w: the incarnation %w", ErrInvalid, err)
	}
	if err := wire.CheckName(d.Runner); err != nil && d.Runner != "" {
		return fmt.Errorf("%w: the runner %w", ErrInvalid, err)
	}
	if turn := d.Heartbeat.GetTurn(); max(len(turn.GetWaitingOn()), len(turn.GetClass()), len(turn.GetReason())) > wire.MaxNameBytes {
		return fmt.Errorf("%w: a turn's waiting_on, class or reason is longer than %d bytes", ErrInvalid, wire.MaxNameBytes)
	}
	const century = 100 * 365 * 24 * time.Hour
	if d.GetRunAgeMs() > uint64(century.Milliseconds()) {
		return fmt.Errorf("%w: run_age_ms is more than a century", ErrInvalid)
	}
	if snapshot := d.Snapshot; len(snapshot.GetReports()) > wire.MaxSnapshotReports || snapshot.GetSeq() > math.MaxInt64 {
		return fmt.Errorf("%w: a snapshot has at most %d reports, and a seq below 2^63", ErrInvalid, wire.MaxSnapshotReports)
	}
	return cmp.Or(checkOrder(d.Reports, d.After, math.MaxInt64), checkOrder(d.Snapshot.GetReports(), 0, d.Snapshot.GetSeq()))
}

func checkOrder(reports []*wire.Report, previous, highest uint64) error {
	for _, message := range reports {
		if message.GetSeq() <= previous || message.GetSeq() > highest {
			return fmt.Errorf("%w: seq must rise and be at most %d, and %d follows %d", ErrInvalid, highest, message.GetSeq(), previous)
		}
		previous = message.Seq
	}
	return nil
}

// oversize says which limit on size a report breaks, if any.
func oversize(message *wire.Report, maxFacts int) string {
	size, entries := proto.Size(message), len(message.Checks)+len(message.Capabilities)
	switch {
	case entries > max(maxFacts, DefaultMaxFacts):
		return fmt.Sprintf("it has %d checks and capabilities, and the limit is %d", entries, max(maxFacts, DefaultMaxFacts))
	case size > wire.MaxReportBytes:
		return fmt.Sprintf("it is %d bytes long, and the limit is %d", size, wire.MaxReportBytes)
	case size > wire.MaxFieldBytes && hasLongText(message.ProtoReflect()):
		return fmt.Sprintf("one of its fields is longer than %d bytes", wire.MaxFieldBytes)
	default:
		return ""
	}
}

// hasLongText checks every string in a message, list or map, so that a field
// added later is bounded too.
func hasLongText(value any) (found bool) {
	visit := func(v protoreflect.Value) bool {
		found = found || hasLongText(v.Interface())
		return !found
	}
	switch value := value.(type) {
	case string:
		return len(value) > wire.MaxFieldBytes
	case protoreflect.Message:
		value.Range(func(_ protoreflect.FieldDescriptor, v protoreflect.Value) bool { return visit(v) })
	case protoreflect.Map:
		value.Range(func(key protoreflect.MapKey, v protoreflect.Value) bool { return visit(key.Value()) && visit(v) })
	case protoreflect.List:
		for i := range value.Len() {
			visit(value.Get(i))
		}
	}
	return found
}

// aboutTheRun picks out the reports that say whether the agent lives, and why not.
// They can add only a fixed number of facts, so a full status still takes them.
func aboutTheRun(r report.Report) bool {
	ofAgent := r.Process == nil || r.Process.Name == report.Agent
	switch r.Kind {
	case report.KindRunStarted, report.KindRunEnded:
		return true
	case report.KindProcess:
		return ofAgent
	case report.KindFailure:
		if r.Failure == nil {
			return false
		}
		_, known := r.Failure.Class.Info()
		return ofAgent && known && r.Failure.Subject == report.Agent
	default:
		return false
	}
}

// refusalNotice stands on the timeline in place of a report that was not kept.
func refusalNotice(refused report.Report, reason string) report.Report {
	return report.Report{
		Seq: refused.Seq, Incarnation: refused.Incarnation, At: refused.At, Kind: report.KindNotice,
		Notice: &report.Note{Code: "report_refused", Message: "the hub refused this report: " + reason},
	}
}
