package guest

import (
	"errors"
	"fmt"
	"log"
	"os"
	"syscall"

	"github.com/clawguest/clawguest/report"
)

// recordTermination puts the failure, or with nil nothing, in the termination log if there is one.
func (r *run) recordTermination(failure *report.Failure) {
	if path := r.settings.TerminationLog; path != "" {
		if err := writeTerminationLog(path, failure); err != nil {
			log.Print(err)
			r.console.Say(err.Error())
		}
	}
}

// writeTerminationLog writes in place, because Kubernetes mounts that one file.
func writeTerminationLog(path string, failure *report.Failure) error {
	var cause []byte
	if failure != nil {
		cause = []byte(string(failure.Class) + ": " + failure.Message + "\n" + failure.Remedy + "\n")
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|syscall.O_NONBLOCK, 0o644)
	if err == nil {
		_, err = file.Write(cause)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("cannot write the termination log: %w", err)
	}
	return nil
}
