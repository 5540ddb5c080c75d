//go:build !cgo

package signals

import (
	"os/exec"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/testenv"
)

func TestTheWitnessReportsASignalThatCameJustBeforeTheQuestion(t *testing.T) {
	w, err := StartWitness(t.Context(), (*exec.Cmd).Start)
	testenv.Must(t, err)
	defer w.Close()
	missed := 0
	for range 2000 {
		testenv.Must(t, w.process.Signal(syscall.SIGALRM))
		if !w.Reached(syscall.SIGALRM) {
			missed++
		}
		if w.Reached(syscall.SIGALRM) {
			missed++
		}
	}
	if missed > 0 {
		t.Errorf("%d answers were wrong", missed)
	}
}
