// Package protocol is the guest's side of the messages in proto/, as protobuf and as JSON.
//
// Hubs use the generated code in report/wire. The guest does not, because the protobuf runtime
// would be an eighth of its size. That package's tests hold the two to the same bytes.
package protocol

import (
	"fmt"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"
)

// report/wire publishes and explains these.
const (
	Path     = "/v1/uplink"
	IDHeader = "clawguest-id"

	MaxReportBytes     = 64 << 10
	MaxNameBytes       = 128
	MaxSnapshotReports = 1024
	MaxSealedBytes     = 64 << 10
)

// GRPCPath is the path of the one gRPC method.
const GRPCPath = "/clawguest.uplink.v1.UplinkService/Connect"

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

// Headers gives the HTTP headers, or the gRPC metadata, by which a guest says who it is.
func Headers(id, token string) map[string]string {
	headers := map[string]string{IDHeader: url.PathEscape(id)}
	if token != "" {
		headers["authorization"] = "Bearer " + token
	}
	return headers
}
