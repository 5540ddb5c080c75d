package receiver_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/internal/testutil"
	"github.com/clawguest/clawguest/report/receiver"
)

func TestACommandIsUnderWayUntilItsOutcomeIsKnown(t *testing.T) {
	answer := func(done bool) report.Report {
		return report.Report{Kind: report.KindCommand, Command: &report.CommandOutcome{ID: "k", Done: done, Message: "begun"}}
	}
	accepted, restarting, readyAgain := answer(true), agentIs(report.ProcessRestarting, 0), agentIs(report.ProcessRunning, 1)
	notFound := report.Report{Kind: report.KindFailure, Process: stopped.Process, Failure: &report.Failure{Class: report.StartFailed, Subject: report.Agent, Message: "not found"}}
	type reports = []report.Report
	r := open(t, database(t), receiver.Options{})
	for name, c := range map[string]struct {
		action        report.Action
		before, after reports
		want          string
	}{
		"a restart that works":               {report.ActionRestart, nil, reports{accepted, restarting, readyAgain}, "done ready"},
		"a restart that outruns its answer":  {report.ActionRestart, nil, reports{restarting, readyAgain, accepted}, "done ready"},
		"a restart with the program deleted": {report.ActionRestart, nil, reports{accepted, restarting, notFound}, "failed not found"},
		"a restart after an earlier death":   {report.ActionRestart, reports{dies(catalog.AgentKilled), ready}, reports{accepted, restarting, readyAgain}, "done ready"},
		"a restart that is cut short":        {report.ActionRestart, nil, reports{accepted, stopped}, "failed stopped"},
		"a restart that is refused":          {report.ActionRestart, nil, reports{answer(false)}, "failed begun"},
		"a stop":                             {report.ActionStop, nil, reports{accepted, stopped}, "done stopped"},
		"a stop that outruns its answer":     {report.ActionStop, nil, reports{stopped, ended, accepted}, "done stopped"},
		"a stop while sidecars linger":       {report.ActionStop, reports{stopped}, reports{accepted, ended}, "done stopped"},
		"a stop that nothing obeys":          {report.ActionStop, nil, reports{accepted, dies(catalog.AgentUnkillable)}, "failed SIGKILL"},
		"a retry":                            {report.ActionRetry, reports{timedOut}, reports{accepted}, "done begun"},
	} {
		seq := deliver(t, r, name, batch(0, append(reports{started, ready}, c.before...)...)).Acked
		request := receiver.Request{Action: c.action, ID: "k"}
		_, err := r.Ask(t.Context(), name, request)
		testutil.Must(t, err)
		deliver(t, r, name, batch(seq))
		for _, next := range c.after {
			if got := commandsOf(t, r, name)[0]; got.State != receiver.CommandDelivered {
				t.Errorf("%s is %s before its %s report", name, got.State, next.Kind)
			}
			seq = deliver(t, r, name, batch(seq, next)).Acked
		}
		// A repeat of the request gets the same command, however the guest stands by now.
		got, err := r.Ask(t.Context(), name, request)
		if state, text, _ := strings.Cut(c.want, " "); err != nil || string(got.State) != state || !strings.Contains(got.Message, text) || len(commandsOf(t, r, name)) != 1 {
			t.Errorf("%s gives %+v, %v", name, got, err)
		}
	}
	if again, err := r.Ask(t.Context(), "a retry", receiver.Request{Action: report.ActionRetry}); again.ID != "k" || err != nil {
		t.Errorf("a second retry of one failure gives %+v, %v", again, err)
	}
}

func TestACommandBelongsToItsRun(t *testing.T) {
	r := open(t, database(t), receiver.Options{})
	deliver(t, r, "c1", batch(0, started, ready))
	restart, err := r.Ask(t.Context(), "c1", receiver.Request{Action: report.ActionRestart})
	testutil.Must(t, err)
	deliver(t, r, "c1", batch(2))
	deliver(t, r, "c1", batch(2, report.Report{Kind: report.KindCommand, Command: &report.CommandOutcome{ID: restart.ID, Done: true}}))
	_, err = r.Ask(t.Context(), "c1", receiver.Request{Action: report.ActionStop})
	testutil.Must(t, err)

	receipt := deliver(t, r, "c1", from("one", "next run", batch(3, started, agentIs(report.ProcessRunning, 1))))
	if all := commandsOf(t, r, "c1"); len(receipt.Commands) > 0 || all[0].State != receiver.CommandExpired || all[1].State != receiver.CommandUnanswered {
		t.Errorf("the next run is given %v, and the commands are %+v", receipt.Commands, all)
	}
	if _, err := r.Ask(t.Context(), "c1", receiver.Request{Action: report.ActionStop, Run: restart.Run}); !errors.Is(err, receiver.ErrChanged) {
		t.Errorf("a command for the earlier run gives %v", err)
	}
}
