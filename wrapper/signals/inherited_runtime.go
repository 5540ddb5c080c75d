//go:build inheritsignals

package signals

import (
	"syscall"
	_ "unsafe" // for go:linkname
)

// startHandlers is where Go's runtime saves each signal's handler before it installs its own. No API gives
// that, so scripts/build.sh sets this file's tag, and the linker's flag that allows the reference.
//
//go:linkname startHandlers runtime.fwdSig
var startHandlers [lastSignal + 1]uintptr

func ignoredAtStart(signal syscall.Signal) bool { return startHandlers[signal] == ignoreHandler }
