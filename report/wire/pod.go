package wire

import (
	"crypto/sha256"
	"fmt"
)

// PodID returns the id of the guest in a Kubernetes pod: NAMESPACE.POD. A namespace has no dot, so no two pods share one.
//
// A pod's name may be longer than an id. The id is then cut short, and ends in an underscore, which no
// pod's name has, and a hash of the whole.
func PodID(namespace, pod string) string {
	// This leaves room for the suffix of a run beside the first.
	const maxBytes = MaxNameBytes - 8
	id := namespace + "." + pod
	if len(id) <= maxBytes {
		return id
	}
	sum := sha256.Sum256([]byte(id))
	ending := fmt.Sprintf("_%x", sum[:12])
	return id[:maxBytes-len(ending)] + ending
}
