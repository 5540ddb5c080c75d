package guest

import (
	"log"
	"os"

	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/internal/system/stdio"
	"github.com/clawguest/clawguest/report"
)

// openStreams returns nil, having said why, if the agent would have nowhere to print.
func (r *run) openStreams() (streams stdio.Streams) {
	var stdin, logFile *os.File
	if r.settings.Stdin {
		stdin = os.Stdin
	}
	var err error
	switch {
	case r.settings.PTY:
		streams, err = stdio.Terminal(os.Stdin, os.Stdout, os.Stderr)
	case r.settings.Log == "":
		streams, err = stdio.Pipes(stdin, os.Stdout, os.Stderr)
	default:
		if logFile, err = stdio.OpenLog(r.settings.Log); err == nil {
			streams = stdio.Log(stdin, logFile, r.settings.LogLimit, func() { r.report(catalog.ProcessLogUncapped.Warn(catalog.Facts{})) })
		}
	}
	if err != nil {
		log.Print(err)
		r.console.Say(err.Error())
		r.emit(catalog.GuestCannotRun.Raise(catalog.Facts{Subject: report.Agent}))
		return nil
	}
	return streams
}
