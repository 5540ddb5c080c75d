package guest

import (
	"log"
	"os"

	"github.com/clawguest/clawguest/internal/stdio"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// outputReader is a kind of agent that reads its own output.
type outputReader interface {
	Shape() stdio.Shape
	Attach(stdio.Tappable)
}

// openStreams returns nil, having said why, if the agent would have nowhere to print.
func (r *run) openStreams() stdio.Streams {
	reader, reads := r.agent.(outputReader)
	streams, err := r.chooseStreams(reads && reader.Shape() == stdio.Events)
	if err != nil {
		log.Print(err)
		r.console.Say(err.Error())
		r.emit(catalog.GuestCannotRun.Raise(catalog.Facts{Subject: report.Agent}))
		return nil
	}
	if reads {
		reader.Attach(streams)
	}
	return streams
}

// chooseStreams is told whether the agent is known to print events.
func (r *run) chooseStreams(events bool) (stdio.Tappable, error) {
	var stdin *os.File
	if r.settings.Stdin {
		stdin = os.Stdin
	}
	switch {
	case r.settings.PTY:
		return stdio.Terminal(os.Stdin, os.Stdout, os.Stderr)
	case r.settings.Log == "":
		return stdio.Pipes(stdin, os.Stdout, os.Stderr)
	}
	file, err := stdio.OpenLog(r.settings.Log)
	if err != nil {
		return nil, err
	}
	// A device or a named pipe cannot be read back, so events have to pass through the guest.
	if info, err := file.Stat(); events && err == nil && !info.Mode().IsRegular() {
		return stdio.Pipes(stdin, file, file)
	}
	return stdio.Log(stdin, file, r.settings.LogLimit, func() { r.report(catalog.ProcessLogUncapped.Warn(catalog.Facts{})) }), nil
}
