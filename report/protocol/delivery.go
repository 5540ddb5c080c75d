package protocol

import "github.com/clawguest/clawguest/report"

// Delivery is all that a guest ever sends. delivery.proto says what each field means.
type Delivery struct {
	Incarnation string
	After       uint64
	Reports     []report.Report
	More        bool
	Heartbeat   *report.Heartbeat
	Runner      string
	WaitMS      uint32
	RunAgeMS    *uint64
	Snapshot    *Snapshot
	Sealed      *Sealed
}

// Snapshot is the reports that give the status at Seq.
type Snapshot struct {
	Seq     uint64
	Reports []report.Report
}

// Sealed is the sealed post-mortem of the failure whose report has that Seq.
type Sealed struct {
	Seq     uint64
	AgeFile []byte
}

// FromDelivery gives the message for d.
func FromDelivery(d Delivery) Message {
	return Message{
		{1, "incarnation", d.Incarnation},
		{2, "after", d.After},
		{3, "reports", list(d.Reports, FromReport)},
		{4, "more", d.More},
		{5, "heartbeat", optional(d.Heartbeat, FromHeartbeat)},
		{6, "runner", d.Runner},
		{7, "wait_ms", d.WaitMS},
		{8, "run_age_ms", d.RunAgeMS},
		{9, "snapshot", optional(d.Snapshot, FromSnapshot)},
		{10, "sealed_postmortem", optional(d.Sealed, fromSealed)},
	}
}

// FromSnapshot gives the message for s.
func FromSnapshot(s Snapshot) Message {
	return Message{{1, "seq", s.Seq}, {2, "reports", list(s.Reports, FromReport)}}
}

func fromSealed(s Sealed) Message {
	return Message{{1, "seq", s.Seq}, {2, "age_file", s.AgeFile}}
}

// FromHeartbeat gives the message for h.
func FromHeartbeat(h report.Heartbeat) Message {
	return Message{{1, "memory", optional(h.Memory, fromMemory)}, {2, "turn", optional(h.Turn, fromTurn)}}
}

func fromMemory(m report.Memory) Message {
	return Message{{1, "used_bytes", m.UsedBytes}, {2, "limit_bytes", m.LimitBytes}}
}

func fromTurn(t report.Turn) Message {
	return Message{
		{1, "waiting_on", t.WaitingOn},
		{2, "since", t.Since},
		{3, "running", int64(t.Running)},
		{4, "attempt", int64(t.Attempt)},
		{5, "class", string(t.Class)},
		{6, "reason", t.Reason},
		{7, "http_status", int64(t.HTTPStatus)},
	}
}
