// Package wire holds the messages that pass between a guest and its receiver, as
// protobuf over gRPC or as JSON over HTTP. It does not import gRPC.
//
// This package is Go API.
package wire

//go:generate ../../proto/generate.sh

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

const (
	// Path is what a guest appends to its hub's URL over HTTP.
	Path = "/v1/uplink"
	// IDHeader is the HTTP header, and the gRPC metadata, that holds the guest's
	// id, percent-encoded.
	IDHeader = "clawguest-id"
)

// The sizes that every receiver accepts.
const (
	// MaxDeliveryBytes bounds a delivery as it travels.
	MaxDeliveryBytes = 1 << 20
	// MaxReportBytes bounds a report as protobuf.
	MaxReportBytes = 64 << 10
	// MaxFieldBytes bounds each string in a report.
	MaxFieldBytes = 2 << 10
	// MaxNameBytes bounds the names of a guest, an incarnation and a runner.
	MaxNameBytes = 128
	// MaxSnapshotReports bounds the reports in a snapshot.
	MaxSnapshotReports = 1024
	// MaxSealedBytes bounds a sealed post-mortem.
	MaxSealedBytes = 64 << 10
)

// CheckName says what keeps name from naming a guest, an incarnation or a runner.
func CheckName(name string) error {
	if name == "" || len(name) > MaxNameBytes {
		return fmt.Errorf("must be 1 to %d bytes long, and is %d", MaxNameBytes, len(name))
	}
	if !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return fmt.Errorf("must be printable text, and is %q", name)
	}
	return nil
}

// RunSeparator stands between a sandbox's id and the suffix of a run beside its first, as in "pod-7~2".
const RunSeparator = "~"

// SandboxID returns id without the suffix of a run. A token for the result serves every run in that sandbox.
func SandboxID(id string) string {
	sandbox, _, _ := strings.Cut(id, RunSeparator)
	return sandbox
}

// EncodeJSON writes a message as it travels over HTTP.
func EncodeJSON(message proto.Message) ([]byte, error) {
	return protojson.MarshalOptions{UseProtoNames: true}.Marshal(message)
}

// DecodeJSON reads a message, and ignores the fields of a newer release.
func DecodeJSON(data []byte, message proto.Message) error {
	return protojson.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: 32}.Unmarshal(data, message)
}
