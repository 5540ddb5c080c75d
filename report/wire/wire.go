// Package wire holds the messages that pass between a guest and its receiver, as
// protobuf over gRPC or as JSON over HTTP. It does not import gRPC.
//
// This package is Go API.
package wire

//go:generate ../../proto/generate.sh

import (
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/clawguest/clawguest/report/protocol"
)

const (
	// Path is what a guest appends to its hub's URL over HTTP.
	Path = protocol.Path
	// IDHeader is the HTTP header, and the gRPC metadata, that holds the guest's
	// id, percent-encoded.
	IDHeader = protocol.IDHeader
)

// The sizes that every receiver accepts.
const (
	// MaxDeliveryBytes bounds a delivery as it travels.
	MaxDeliveryBytes = 1 << 20
	// MaxReportBytes bounds a report as protobuf.
	MaxReportBytes = protocol.MaxReportBytes
	// MaxFieldBytes bounds each string in a report.
	MaxFieldBytes = 2 << 10
	// MaxNameBytes bounds the names of a guest, an incarnation and a runner.
	MaxNameBytes = protocol.MaxNameBytes
	// MaxSnapshotReports bounds the reports in a snapshot.
	MaxSnapshotReports = protocol.MaxSnapshotReports
	// MaxSealedBytes bounds a sealed post-mortem.
	MaxSealedBytes = protocol.MaxSealedBytes
)

// CheckName says what keeps name from naming a guest, an incarnation or a runner.
func CheckName(name string) error { return protocol.CheckName(name) }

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

// DecodeJSON reads a message, passing over the fields of a newer release.
func DecodeJSON(data []byte, message proto.Message) error {
	return protojson.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: 32}.Unmarshal(data, message)
}
