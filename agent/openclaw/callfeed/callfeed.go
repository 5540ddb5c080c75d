// Package callfeed reads what the guard plugin sees of model calls inside the gateway.
// The plugin serves JSON lines on a socket: a header, each turn's [Record] so far, and
// then a whole record whenever one changes. policy/plugin/feed.js is the other side.
package callfeed

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"
)

const (
	formatVersion = 1
	// maxLine is several times the size of any record.
	maxLine = 2048
)

// Record is all that is known of one turn's model calls.
type Record struct {
	// Run and Session are the [Digest] of the run's id and of the session's key.
	Run     uint64 `json:"run"`
	Session uint64 `json:"session"`
	// AtMS is when the record last changed, in milliseconds since 1970.
	AtMS int64 `json:"at"`
	// Scheduled marks a run that OpenClaw began on a timer, or for its own upkeep.
	Scheduled bool `json:"scheduled,omitempty"`
	// Requests is 0 before the first call, and for a runtime whose calls cannot be seen.
	Requests int `json:"requests,omitempty"`
	// Unseen says that the last call ended with no request that could be seen.
	Unseen bool `json:"unseen,omitempty"`
	// Bytes counts those of replies, without keep-alives and refusals.
	Bytes int64 `json:"bytes,omitempty"`
	// Answered counts the requests that got a whole reply, and Failures those that have failed since.
	Answered int     `json:"answered,omitempty"`
	Failures int     `json:"failures,omitempty"`
	Failure  Failure `json:"failure,omitzero"`
	// Truncated says that the output limit cut the last reply.
	Truncated bool `json:"truncated,omitempty"`
}

// Failure is how a request failed.
type Failure struct {
	Status int    `json:"status,omitempty"`
	HTML   bool   `json:"html,omitempty"`
	Code   string `json:"code,omitempty"`
	// Error is "timeout" or "network" for a request that got no whole answer.
	Error string `json:"error,omitempty"`
}

// Digest is the number that stands for an id in a record.
func Digest(id string) uint64 {
	sum := sha256.Sum256([]byte(id))
	return binary.BigEndian.Uint64(sum[:]) >> 16 // JavaScript's numbers hold no more
}

// Dial connects to the plugin that has left its mark in the guest's state folder.
func Dial(ctx context.Context, stateDir string) (net.Conn, error) {
	data, err := os.ReadFile(filepath.Join(stateDir, "policy", "guard.live"))
	if err != nil {
		return nil, err
	}
	var mark struct{ Socket string }
	if err := json.Unmarshal(data, &mark); err != nil || mark.Socket == "" {
		return nil, fmt.Errorf("the plugin's mark names no socket: %w", cmp.Or(err, os.ErrNotExist))
	}
	return (&net.Dialer{Timeout: time.Second}).DialContext(ctx, "unix", "@"+mark.Socket)
}

// Read calls opened once the header is accepted, and then each for every record, until r ends or fails.
func Read(r io.Reader, opened func(), each func(Record)) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, maxLine), maxLine)
	if !lines.Scan() {
		return lines.Err()
	}
	var header struct{ Version int }
	if err := json.Unmarshal(lines.Bytes(), &header); err != nil || header.Version != formatVersion {
		return fmt.Errorf("the plugin's format is not version %d; restart the agent, which updates the plugin", formatVersion)
	}
	opened()
	for lines.Scan() {
		var record Record
		if err := json.Unmarshal(lines.Bytes(), &record); err != nil {
			return fmt.Errorf("cannot decode a record: %w", err)
		}
		each(record)
	}
	return lines.Err()
}
