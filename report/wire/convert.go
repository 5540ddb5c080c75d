package wire

import (
	"reflect"
	"sync"

	"github.com/clawguest/clawguest/report"
)

// The conversions are prepared on first use, so that a guest with no hub does not pay for them.
var (
	fromReport    = conversion[report.Report, Report]()
	toReport      = conversion[Report, report.Report]()
	fromHeartbeat = conversion[report.Heartbeat, Heartbeat]()
	toHeartbeat   = conversion[Heartbeat, report.Heartbeat]()
)

// FromReport returns the message for r, which can always be marshalled. The incarnation is left to the delivery.
func FromReport(r report.Report) *Report { return fromReport(&r) }

// ToReport returns the report that a message of that incarnation stands for.
func ToReport(incarnation string, message *Report) report.Report {
	r := toReport(message)
	r.Incarnation = incarnation
	return *r
}

// FromHeartbeat returns the message for h.
func FromHeartbeat(h report.Heartbeat) *Heartbeat { return fromHeartbeat(&h) }

// ToHeartbeat returns the heartbeat that a message stands for.
func ToHeartbeat(message *Heartbeat) report.Heartbeat { return *toHeartbeat(message) }

// conversion returns a function that copies a From into a new To. It turns nil into the zero value.
func conversion[From, To any]() func(*From) *To {
	prepared := sync.OnceValue(func() copyFunc {
		return new(mapping).copier(reflect.TypeFor[To](), reflect.TypeFor[*From]())
	})
	return func(from *From) *To {
		to := new(To)
		prepared()(reflect.ValueOf(to).Elem(), reflect.ValueOf(from))
		return to
	}
}
