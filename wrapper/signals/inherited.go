//go:build !inheritsignals

package signals

import (
	"os/signal"
	"syscall"
)

// ignoredAtStart is for a plain `go build`, in which Go's runtime tells this only of SIGHUP and SIGINT.
func ignoredAtStart(number syscall.Signal) bool { return signal.Ignored(number) }

// InheritedMask is empty, since the runtime does not tell which signals were blocked.
func InheritedMask() Set { return 0 }
