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
		r.reporter.emit(catalog.GuestCannotRun.Raise(catalog.Facts{Subject: report.Agent}))
		return nil
	}
	if reads {
		reader.Attach(streams)
	}
	if relayed, ok := streams.(stdio.Relayed); ok {
		r.console.speakAfter(relayed)
	}
	return streams
}

// chooseStreams is told whether the agent is known to print events.
func (r *run) chooseStreams(events bool) (stdio.Tappable, error) {
	files := stdio.Files{Stdout: os.Stdout, Stderr: os.Stderr, Events: events, Lost: r.reportLostOutput, Editor: r.editor}
	if r.settings.Stdin {
		files.Stdin = os.Stdin
	}
	switch {
	case r.settings.PTY:
		return stdio.Terminal(files)
	case r.settings.Log == "":
		files.AgentGoesOn = r.supervisor.AgentGoesOn
		return stdio.Inherit(files)
	}
	file, err := stdio.OpenLog(r.settings.Log)
	if err != nil {
		return nil, err
	}
	// A device or a named pipe cannot be read back, so events have to pass through the guest.
	// So does any output that goes to the guest's own streams, as with /dev/stdout, since it may turn out to be events.
	if info, err := file.Stat(); err == nil && !info.Mode().IsRegular() && (events || !r.settings.Detach && isOwnOutput(info)) {
		files.Stdout, files.Stderr = file, file
		return stdio.Inherit(files)
	}
	return stdio.Log(files.Stdin, file, r.settings.LogLimit, func() { r.reporter.report(catalog.ProcessLogUncapped.Warn(catalog.Facts{})) }), nil
}

func isOwnOutput(file os.FileInfo) bool {
	stdout, _ := os.Stdout.Stat() // Nil is the same file as nothing.
	stderr, _ := os.Stderr.Stat()
	return os.SameFile(file, stdout) || os.SameFile(file, stderr)
}

// reportLostOutput tells of output that the agent took for written. The run then does not exit with 0.
func (r *run) reportLostOutput(err error) {
	r.outputLost.Store(true)
	r.console.Say("some of the agent's output was lost: " + err.Error())
	r.reporter.emit(catalog.ProcessOutputLost.Warn(catalog.Facts{}))
}
