package cluster

import (
	"bytes"
	"encoding/gob"

	"github.com/clawguest/clawguest/report"
)

// Update is what one receiver has learned of a guest: a write to its record, a heartbeat, or that it was
// turned away. It is stored, and replicas of two releases read each other's, so its fields keep their names.
type Update struct {
	ID string
	// Version and Connected are those of the guest's record.
	Version   int64
	Connected bool
	// Heard means that the write came with a heartbeat.
	Heard bool
	// Due is when time alone will next change the record, in milliseconds, or 0.
	Due int64
	// HasNews means that the write put a change in the outbox.
	HasNews bool
	// Wanted names a runner that should send a heartbeat at once.
	Wanted string

	// Seen is the time of Heartbeat in microseconds, or 0 if there was none.
	Seen      int64            `json:"-"`
	Heartbeat report.Heartbeat `json:"-"`
	// Earlier has the memory use that heartbeats gave between the last update and Heartbeat.
	Earlier []Sample `json:"-"`
	// Excused means that the guest was turned away for a fault of the hub's.
	Excused bool `json:"-"`
}

// Sample is the memory use that a heartbeat gave, at a time in milliseconds.
type Sample struct {
	At int64
	report.Memory
}

// Encode returns the body of a row of the update log.
func Encode(updates []Update) ([]byte, error) {
	var body bytes.Buffer
	err := gob.NewEncoder(&body).Encode(updates)
	return body.Bytes(), err
}

// Decode is the reverse of [Encode].
func Decode(body []byte) ([]Update, error) {
	var updates []Update
	err := gob.NewDecoder(bytes.NewReader(body)).Decode(&updates)
	return updates, err
}
