package agent

import (
	"bytes"
	"syscall"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/wrapper"
)

// ExplainNodeExit returns heap_exhausted if Node ran out of heap, and otherwise nil. The
// message is believed only beside SIGABRT, since an agent may print anything.
func ExplainNodeExit(exit wrapper.Exit) *report.Failure {
	if exit.Signal != syscall.SIGABRT {
		return nil
	}
	for line := range bytes.Lines(exit.Tail()) {
		if bytes.HasPrefix(line, []byte("FATAL ERROR: ")) && bytes.Contains(line, []byte("JavaScript heap out of memory")) {
			return new(catalog.AgentHeapExhausted.Failure(catalog.Facts{Subject: report.Agent, Evidence: exit.Evidence}))
		}
	}
	return nil
}
