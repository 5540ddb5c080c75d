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

// startMask is where the runtime saves the signal mask.
//
//go:linkname startMask runtime.initSigmask
var startMask [2]uint32

// InheritedMask holds the signals that were blocked when this process started.
func InheritedMask() Set { return Set(startMask[0]) | Set(startMask[1])<<32 }
