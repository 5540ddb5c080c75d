package wire

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/clawguest/clawguest/report"
)

// ToReport gives the report that a message of that incarnation stands for.
func ToReport(incarnation string, message *Report) report.Report {
	r := report.Report{
		Seq: message.GetSeq(), Incarnation: incarnation, At: instant(message.GetAt()), Kind: report.Kind(message.GetKind()),
		Run:      optional(message.GetRun(), toRun),
		Process:  optional(message.GetProcess(), toProcess),
		Failure:  optional(message.GetFailure(), toFailure),
		Recovery: optional(message.GetRecovery(), toRecovery),
		Warning:  optional(message.GetWarning(), toNote),
		Notice:   optional(message.GetNotice(), toNote),
		Command:  optional(message.GetCommand(), toOutcome),
	}
	for _, c := range message.GetChecks() {
		r.Checks = append(r.Checks, report.Check{
			Name: c.GetName(), Result: report.Result(c.GetResult()), Reason: c.GetReason(),
			Message: c.GetMessage(), Remedy: c.GetRemedy(), DurationMS: c.GetDurationMs(),
		})
	}
	if len(message.GetCapabilities()) > 0 {
		r.Capabilities = map[string]report.Capability{}
	}
	for name, c := range message.GetCapabilities() {
		r.Capabilities[name] = report.Capability{State: report.Availability(c.GetState()), Reason: c.GetReason()}
	}
	return r
}

// ToHeartbeat gives the heartbeat that a message stands for.
func ToHeartbeat(message *Heartbeat) report.Heartbeat {
	var h report.Heartbeat
	if m := message.GetMemory(); m != nil {
		h.Memory = &report.Memory{UsedBytes: m.UsedBytes, LimitBytes: m.LimitBytes}
	}
	if t := message.GetTurn(); t != nil {
		h.Turn = &report.Turn{
			WaitingOn: t.WaitingOn, Since: instant(t.Since), Running: int(t.Running),
			Attempt: int(t.Attempt), Class: report.Class(t.Class), Reason: t.Reason, HTTPStatus: int(t.HttpStatus),
		}
	}
	return h
}

func toRun(r *Run) *report.Run {
	return &report.Run{
		GuestVersion: r.GuestVersion, OpenClawVersion: r.OpenclawVersion, ExitCode: narrow(r.ExitCode),
		AgentKind: r.AgentKind, AgentName: r.AgentName, AgentVersion: r.AgentVersion,
	}
}

func toProcess(p *Process) *report.Process {
	return &report.Process{Name: p.Name, State: report.ProcessState(p.State), PID: int(p.Pid), Restarts: int(p.Restarts), Adopted: p.Adopted}
}

func toFailure(f *Failure) *report.Failure {
	failure := &report.Failure{
		Class: report.Class(f.Class), Reason: f.Reason, Subject: f.Subject, Status: report.Status(f.Status),
		Message: f.Message, Remedy: f.Remedy, Guidance: f.Guidance, Retryable: f.Retryable, At: instant(f.At),
	}
	if e := f.Evidence; e != nil {
		failure.Evidence = report.Evidence{
			ExitCode: narrow(e.ExitCode), Signal: e.Signal, OOMKills: e.OomKills,
			LimitBytes: e.LimitBytes, UsedBytes: e.UsedBytes, PeakBytes: e.PeakBytes, TreeBytes: e.TreeBytes,
			FreeBytes: e.FreeBytes, FreeInodes: e.FreeInodes,
			UptimeMS: e.UptimeMs, DurationMS: e.DurationMs, Count: e.Count,
			Port: int(e.Port), PID: int(e.Pid), HTTPStatus: int(e.HttpStatus),
			PostMortem: optional(e.Postmortem, toPostMortem),
		}
	}
	return failure
}

func toPostMortem(p *PostMortem) *report.PostMortem {
	postMortem := &report.PostMortem{Signatures: p.Signatures}
	for _, sample := range p.Memory {
		postMortem.Memory = append(postMortem.Memory, report.MemorySample{BeforeMS: sample.GetBeforeMs(), UsedBytes: sample.GetUsedBytes()})
	}
	for _, process := range p.Largest {
		postMortem.Largest = append(postMortem.Largest, report.ProcessSize{Name: process.GetName(), Bytes: process.GetBytes()})
	}
	return postMortem
}

func toRecovery(r *Recovery) *report.Recovery {
	return &report.Recovery{Class: report.Class(r.Class), Subject: r.Subject}
}

func toNote(n *Note) *report.Note {
	return &report.Note{Code: n.Code, Subject: n.Subject, Message: n.Message, Remedy: n.Remedy}
}

func toOutcome(c *CommandOutcome) *report.CommandOutcome {
	return &report.CommandOutcome{ID: c.Id, Action: report.Action(c.Action), Done: c.Done, Message: c.Message}
}

// instant is the zero time for a stamp that is absent, or that JSON cannot hold.
func instant(ts *timestamppb.Timestamp) time.Time {
	if !ts.IsValid() {
		return time.Time{}
	}
	return ts.AsTime()
}

func optional[From, To any](from *From, convert func(*From) *To) *To {
	if from == nil {
		return nil
	}
	return convert(from)
}

func narrow(n *int64) *int {
	if n == nil {
		return nil
	}
	return new(int(*n))
}
