package protocol

import "github.com/clawguest/clawguest/report"

// FromReport gives the message for r. Its incarnation is left to the delivery.
func FromReport(r report.Report) Message {
	return Message{
		{1, "seq", r.Seq},
		{2, "at", r.At},
		{3, "kind", string(r.Kind)},
		{4, "run", optional(r.Run, fromRun)},
		{5, "checks", list(r.Checks, fromCheck)},
		{6, "capabilities", fromCapabilities(r.Capabilities)},
		{7, "process", optional(r.Process, fromProcess)},
		{8, "failure", optional(r.Failure, fromFailure)},
		{9, "recovery", optional(r.Recovery, fromRecovery)},
		{10, "warning", optional(r.Warning, fromNote)},
		{11, "notice", optional(r.Notice, fromNote)},
		{12, "command", optional(r.Command, fromOutcome)},
	}
}

func fromRun(r report.Run) Message {
	return Message{
		{1, "guest_version", r.GuestVersion},
		{2, "openclaw_version", r.OpenClawVersion},
		{3, "exit_code", widen(r.ExitCode)},
		{4, "agent_kind", r.AgentKind},
		{5, "agent_name", r.AgentName},
		{6, "agent_version", r.AgentVersion},
	}
}

func fromCheck(c report.Check) Message {
	return Message{
		{1, "name", c.Name},
		{2, "result", string(c.Result)},
		{3, "reason", c.Reason},
		{4, "message", c.Message},
		{5, "remedy", c.Remedy},
		{6, "duration_ms", c.DurationMS},
	}
}

func fromCapabilities(capabilities map[string]report.Capability) map[string]Message {
	messages := map[string]Message{}
	for name, c := range capabilities {
		messages[name] = Message{{1, "state", string(c.State)}, {2, "reason", c.Reason}}
	}
	return messages
}

func fromProcess(p report.Process) Message {
	return Message{
		{1, "name", p.Name},
		{2, "state", string(p.State)},
		{3, "pid", int64(p.PID)},
		{4, "restarts", int64(p.Restarts)},
		{5, "adopted", p.Adopted},
	}
}

func fromFailure(f report.Failure) Message {
	return Message{
		{1, "class", string(f.Class)},
		{2, "reason", f.Reason},
		{3, "subject", f.Subject},
		{4, "status", string(f.Status)},
		{5, "message", f.Message},
		{6, "remedy", f.Remedy},
		{7, "guidance", f.Guidance},
		{8, "retryable", f.Retryable},
		{9, "at", f.At},
		{10, "evidence", fromEvidence(f.Evidence)},
		{11, "cause_id", f.CauseID},
	}
}

func fromEvidence(e report.Evidence) Message {
	return Message{
		{1, "exit_code", widen(e.ExitCode)},
		{2, "signal", e.Signal},
		{3, "oom_kills", e.OOMKills},
		{4, "limit_bytes", e.LimitBytes},
		{5, "used_bytes", e.UsedBytes},
		{6, "peak_bytes", e.PeakBytes},
		{7, "tree_bytes", e.TreeBytes},
		{8, "free_bytes", e.FreeBytes},
		{9, "free_inodes", e.FreeInodes},
		{10, "uptime_ms", e.UptimeMS},
		{11, "duration_ms", e.DurationMS},
		{12, "count", e.Count},
		{13, "port", int64(e.Port)},
		{14, "pid", int64(e.PID)},
		{15, "http_status", int64(e.HTTPStatus)},
		{16, "postmortem", optional(e.PostMortem, fromPostMortem)},
	}
}

func fromPostMortem(p report.PostMortem) Message {
	return Message{
		{1, "memory", list(p.Memory, fromMemorySample)},
		{2, "largest", list(p.Largest, fromProcessSize)},
		{3, "signatures", list(p.Signatures, validText)},
	}
}

func fromMemorySample(s report.MemorySample) Message {
	return Message{{1, "before_ms", s.BeforeMS}, {2, "used_bytes", s.UsedBytes}}
}

func fromProcessSize(p report.ProcessSize) Message {
	return Message{{1, "name", p.Name}, {2, "bytes", p.Bytes}}
}

func fromRecovery(r report.Recovery) Message {
	return Message{{1, "class", string(r.Class)}, {2, "subject", r.Subject}}
}

func fromNote(n report.Note) Message {
	return Message{
		{1, "code", n.Code},
		{2, "subject", n.Subject},
		{3, "message", n.Message},
		{4, "remedy", n.Remedy},
	}
}

func fromOutcome(c report.CommandOutcome) Message {
	return Message{
		{1, "id", c.ID},
		{2, "action", string(c.Action)},
		{3, "done", c.Done},
		{4, "message", c.Message},
	}
}

func widen(n *int) *int64 {
	if n == nil {
		return nil
	}
	return new(int64(*n))
}
