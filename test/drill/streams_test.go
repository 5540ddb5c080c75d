package drill_test

import (
	"fmt"
	"syscall"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/cli"
	"github.com/clawguest/clawguest/testenv/model"
)

// streams lists the faults of Claude Code and Codex.
func streams() []series {
	claude, codex := cli.Newest()[0], cli.Newest()[1]
	return []series{
		longLived(claude, cli.ClaudeLongLived),
		longLived(codex, cli.CodexAppServer),
		oneShot(claude, cli.ClaudeOneShot, "--max-turns spent", report.ModelError, model.Exec("true"), "--max-turns", "1"),
		oneShot(codex, cli.CodexExec, "a context overflow", report.ContextOverflow, model.ContextOverflow()),
		alone("claude one-shot: every call is denied", report.TurnIncomplete, report.StatusStopped, byNewRun, func(d *drill) {
			a := cli.New(d.Sandbox, claude, cli.ClaudeOneShot)
			a.Restricted = true
			a.Model.On("", model.Exec("touch /etc/new"), model.Text("Done."))
			d.run = a.Start("Go.").Run
		}),
		alone("codex app-server: a model that sends no headers", report.TurnStalled, report.StatusDegraded, byStopAndNewRun, func(d *drill) {
			a := cli.New(d.Sandbox, codex, cli.CodexAppServer)
			a.Model.On("", model.NoHeaders())
			d.run = a.Start("Go.", "--stall-after", "1s").Run
		}),
	}
}

var byStopAndNewRun = clearing{byNewRun.name, byNewRun.status, func(d *drill) {
	d.run.Signal(syscall.SIGTERM)
	byNewRun.cure(d)
}}

func oneShot(release cli.Release, form cli.Form, name string, want report.Class, reply model.Reply, flags ...string) series {
	return alone(release.Program+" "+form.Name+": "+name, want, report.StatusStopped, byNewRun, func(d *drill) {
		a := cli.New(d.Sandbox, release, form)
		a.Flags = flags
		a.Model.On("", reply)
		d.run = a.Start("Go.").Run
	})
}

// longLived is faults of one agent beneath a wrapper.
func longLived(release cli.Release, form cli.Form) series {
	var session *cli.Session
	prompts := 0
	begin := func(first model.Reply, rest ...model.Reply) {
		session.AwaitTurns(prompts)
		prompts++
		marker := fmt.Sprintf("[turn %d]", prompts)
		session.Model.On(marker, first, rest...)
		session.Prompt(marker)
	}
	goodTurn := clearing{byGoodTurn.name, byGoodTurn.status, func(*drill) { begin(model.Text("Done.")) }}
	name := release.Program + " " + form.Name + ", wrapped: "
	failedTurn := func(what string, want report.Class, first model.Reply, rest ...model.Reply) fault {
		return fault{name + what, want, report.StatusDegraded, goodTurn, func(*drill) { begin(first, rest...) }}
	}
	failing := model.Exec("ls /nowhere")
	return series{
		prepare: func(d *drill) {
			a := cli.New(d.Sandbox, release, form)
			a.Wrapped = true
			session, prompts = a.Start("Hello."), 1
			session.AwaitTurns(1)
			d.run = session.Run
		},
		faults: []fault{
			failedTurn("no credit", report.ModelAuth, model.OutOfCredit()),
			failedTurn("a rate limit", report.ModelRateLimited, model.HTTPError(429)),
			failedTurn("an empty reply", report.ModelError, model.Empty()),
			failedTurn("one failing command, again and again", report.ToolErrorLoop, failing, failing, failing, failing, failing, model.Text("I give up.")),
		},
	}
}
