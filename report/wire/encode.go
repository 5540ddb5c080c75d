package wire

import (
	"google.golang.org/protobuf/proto"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/protocol"
)

// FromReport gives the message for r, which can always be marshalled.
func FromReport(r report.Report) *Report { return received(protocol.FromReport(r), &Report{}) }

// FromHeartbeat gives the message for h.
func FromHeartbeat(h report.Heartbeat) *Heartbeat {
	return received(protocol.FromHeartbeat(h), &Heartbeat{})
}

// received fills a message with what a guest would send.
func received[M proto.Message](sent protocol.Message, message M) M {
	_ = proto.Unmarshal(sent.Proto(), message) // the guest's encoder writes nothing invalid
	return message
}
