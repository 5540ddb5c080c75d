package guest

import (
	"errors"
	"fmt"
	"log"
	"os"
	"syscall"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/redact"
)

// recordTermination puts the failure, or with nil nothing, in the termination log if there is one.
func (r *run) recordTermination(failure *report.Failure) {
	if r.settings.TerminationLog == "" {
		return
	}
	var text string
	if failure != nil {
		text = catalog.Termination(*failure)
	}
	if err := writeTerminationLog(r.settings.TerminationLog, text); err != nil {
		log.Print(err)
		r.console.Say(err.Error())
	}
}

// RecordRefusal puts the reason why a run could not begin in the termination log, unless path is empty.
func RecordRefusal(path string, reason error) error {
	if path == "" {
		return nil
	}
	return writeTerminationLog(path, string(report.StartFailed)+": "+redact.Text(reason.Error())+"\n")
}

// writeTerminationLog writes in place, because Kubernetes mounts that one file.
func writeTerminationLog(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|syscall.O_NONBLOCK, 0o644)
	if err == nil {
		_, err = file.WriteString(text)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("cannot write the termination log: %w", err)
	}
	return nil
}
