package guest

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/clawguest/clawguest/agent"
	"github.com/clawguest/clawguest/guest/settings"
	"github.com/clawguest/clawguest/internal/stdio"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/redact"
	"github.com/clawguest/clawguest/wrapper/finder"
)

// finalEventWriter is a kind of agent that can tell its reader why the run has failed.
type finalEventWriter interface {
	// Editor returns nil unless --final-event was given.
	Editor(endedAgent func() *finder.Process) stdio.Editor
	RunFailed(context.Context, report.Failure)
}

// editorOf returns what adds the final event to the agent's stdout, or nil.
func editorOf(theAgent agent.Agent, endedAgent func() *finder.Process) stdio.Editor {
	if writer, ok := theAgent.(finalEventWriter); ok {
		return writer.Editor(endedAgent)
	}
	return nil
}

// closeOutput passes on the last of the agent's output, and then any final event. streams and failure may be nil.
func (r *run) closeOutput(ctx context.Context, streams stdio.Streams, failure *report.Failure) {
	if r.editor != nil && failure != nil {
		r.agent.(finalEventWriter).RunFailed(ctx, *failure)
	}
	if streams != nil {
		streams.Close(ctx)
	}
	// The event is still there unless the output was relayed.
	if r.editor != nil {
		printFinalEvent(r.settings.Log, r.editor.End())
	}
}

// TellRefusal prints the final event of a run that could not begin, if the settings ask for one.
func TellRefusal(ctx context.Context, s settings.Settings, kind Kind, reason error) {
	if !s.FinalEvent {
		return
	}
	theAgent := kind.New(agent.Host{})
	if editor := editorOf(theAgent, nil); editor != nil {
		theAgent.(finalEventWriter).RunFailed(ctx, report.Failure{Class: report.StartFailed, Message: redact.Text(reason.Error())})
		printFinalEvent(s.Log, editor.End())
	}
}

// printFinalEvent writes to where the agent's stdout would go: the log if there is one, and otherwise the guest's stdout.
func printFinalEvent(logPath string, lines []byte) {
	if len(lines) == 0 {
		return
	}
	// The reader may have gone, and a run that was refused has caught no signal yet.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	to := os.Stdout
	if logPath != "" {
		file, err := stdio.OpenLog(logPath)
		if err != nil {
			log.Printf("cannot print the final event: %v", err)
			return
		}
		defer file.Close()
		to = file
	}
	if _, err := stdio.Blocking(to).Write(lines); err != nil {
		log.Printf("cannot print the final event: %v", err)
	}
}
