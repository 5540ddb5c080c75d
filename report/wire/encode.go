package wire

import (
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/clawguest/clawguest/report"
)

// FromReport gives the message for r, which can always be marshalled.
func FromReport(r report.Report) *Report {
	message := &Report{
		Seq: r.Seq, At: stamp(r.At), Kind: text(r.Kind),
		Run:      optional(r.Run, fromRun),
		Process:  optional(r.Process, fromProcess),
		Failure:  optional(r.Failure, fromFailure),
		Recovery: optional(r.Recovery, fromRecovery),
		Warning:  optional(r.Warning, fromNote),
		Notice:   optional(r.Notice, fromNote),
		Command:  optional(r.Command, fromOutcome),
	}
	for _, c := range r.Checks {
		message.Checks = append(message.Checks, &Check{
			Name: text(c.Name), Result: text(c.Result), Reason: text(c.Reason),
			Message: text(c.Message), Remedy: text(c.Remedy), DurationMs: c.DurationMS,
		})
	}
	if len(r.Capabilities) > 0 {
		message.Capabilities = map[string]*Capability{}
	}
	for name, c := range r.Capabilities {
		message.Capabilities[text(name)] = &Capability{State: text(c.State), Reason: text(c.Reason)}
	}
	return message
}

// FromHeartbeat gives the message for h.
func FromHeartbeat(h report.Heartbeat) *Heartbeat {
	message := &Heartbeat{}
	if m := h.Memory; m != nil {
		message.Memory = &Memory{UsedBytes: m.UsedBytes, LimitBytes: m.LimitBytes}
	}
	if t := h.Turn; t != nil {
		message.Turn = &Turn{
			WaitingOn: text(t.WaitingOn), Since: stamp(t.Since), Running: int64(t.Running),
			Attempt: int64(t.Attempt), Class: text(t.Class), Reason: text(t.Reason), HttpStatus: int64(t.HTTPStatus),
		}
	}
	return message
}

func fromRun(r *report.Run) *Run {
	return &Run{
		GuestVersion: text(r.GuestVersion), OpenclawVersion: text(r.OpenClawVersion), ExitCode: number[int64](r.ExitCode),
		AgentKind: text(r.AgentKind), AgentName: text(r.AgentName), AgentVersion: text(r.AgentVersion),
	}
}

func fromProcess(p *report.Process) *Process {
	return &Process{Name: text(p.Name), State: text(p.State), Pid: int64(p.PID), Restarts: int64(p.Restarts), Adopted: p.Adopted}
}

func fromFailure(f *report.Failure) *Failure {
	e := &f.Evidence
	return &Failure{
		Class: text(f.Class), Reason: text(f.Reason), Subject: text(f.Subject), Status: text(f.Status),
		Message: text(f.Message), Remedy: text(f.Remedy), Guidance: text(f.Guidance),
		Retryable: f.Retryable, At: stamp(f.At),
		Evidence: &Evidence{
			ExitCode: number[int64](e.ExitCode), Signal: text(e.Signal), OomKills: e.OOMKills,
			LimitBytes: e.LimitBytes, UsedBytes: e.UsedBytes, PeakBytes: e.PeakBytes, TreeBytes: e.TreeBytes,
			FreeBytes: e.FreeBytes, FreeInodes: e.FreeInodes,
			UptimeMs: e.UptimeMS, DurationMs: e.DurationMS, Count: e.Count,
			Port: int64(e.Port), Pid: int64(e.PID), HttpStatus: int64(e.HTTPStatus),
			Postmortem: optional(e.PostMortem, fromPostMortem),
		},
	}
}

func fromPostMortem(p *report.PostMortem) *PostMortem {
	message := &PostMortem{}
	for _, sample := range p.Memory {
		message.Memory = append(message.Memory, &MemorySample{BeforeMs: sample.BeforeMS, UsedBytes: sample.UsedBytes})
	}
	for _, process := range p.Largest {
		message.Largest = append(message.Largest, &ProcessSize{Name: text(process.Name), Bytes: process.Bytes})
	}
	for _, signature := range p.Signatures {
		message.Signatures = append(message.Signatures, text(signature))
	}
	return message
}

func fromRecovery(r *report.Recovery) *Recovery {
	return &Recovery{Class: text(r.Class), Subject: text(r.Subject)}
}

func fromNote(n *report.Note) *Note {
	return &Note{Code: text(n.Code), Subject: text(n.Subject), Message: text(n.Message), Remedy: text(n.Remedy)}
}

func fromOutcome(c *report.CommandOutcome) *CommandOutcome {
	return &CommandOutcome{Id: text(c.ID), Action: text(c.Action), Done: c.Done, Message: text(c.Message)}
}

// text repairs what protobuf would refuse: a file's name need not be UTF-8.
func text[S ~string](s S) string { return strings.ToValidUTF8(string(s), "\uFFFD") }

// stamp leaves out a time that is unset, or that JSON cannot hold.
func stamp(t time.Time) *timestamppb.Timestamp {
	if ts := timestamppb.New(t); !t.IsZero() && ts.IsValid() {
		return ts
	}
	return nil
}

func optional[From, To any](from *From, convert func(*From) *To) *To {
	if from == nil {
		return nil
	}
	return convert(from)
}

func number[To, From int | int64](from *From) *To {
	if from == nil {
		return nil
	}
	return new(To(*from))
}
