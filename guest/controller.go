package guest

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"syscall"

	"github.com/clawguest/clawguest/agent"
	"github.com/clawguest/clawguest/guest/control"
	"github.com/clawguest/clawguest/guest/postmortem"
	"github.com/clawguest/clawguest/guest/recorder"
	"github.com/clawguest/clawguest/guest/uplink"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/wire"
	"github.com/clawguest/clawguest/wrapper"
)

// controller carries out what the hub, commands and signals ask of a run.
type controller struct {
	recorder    *recorder.Recorder
	reporter    *reporter
	postMortems *postmortem.Collector
	workspaces  *workspaces
	agent       agent.Agent
	supervisor  *wrapper.Supervisor
	keeper      *keeper
	stop        context.CancelCauseFunc
}

// Heartbeat is part of [uplink.Runner].
func (c controller) Heartbeat() report.Heartbeat { return c.reporter.heartbeat() }

// Execute carries out an operator's action. It is part of [uplink.Runner].
func (c controller) Execute(ctx context.Context, action report.Action) (done bool, message string) {
	switch action {
	case report.ActionStop:
		c.stop(wrapper.StopSignal(syscall.SIGTERM))
		return true, string(catalog.GuestStopping)
	case report.ActionRestart:
		return c.supervisor.RequestRestart()
	case report.ActionRetry:
		return c.agent.Retry(ctx)
	default:
		return false, string(catalog.GuestUnknownAction)
	}
}

// answer handles a request on the control socket.
func (c controller) answer(ctx context.Context, request control.Request) (answer control.Answer) {
	// The caller may go on to read the folder.
	c.keeper.repair()
	answer.Action = request.Action
	var err error
	switch action := request.Action; {
	case action == control.Status:
		answer.Status, answer.Command = new(c.recorder.Journal.Document()), string(c.keeper.claim.Command)
	case action == control.ShareHub:
		answer.Hub = new(c.recorder.Uplink.Target())
	case action == control.PostMortem:
		answer.PostMortem = new(c.postMortems.Latest())
	case action == control.Append && request.Record != nil:
		c.recorder.Emit(request.Record.Reports...)
		c.workspaces.apply(*request.Record)
		c.keeper.repair()
	case action == control.Deliver && request.Hub != nil:
		own := c.recorder.Uplink.Target().Address
		answer.OtherHub = cmp.Or(request.Hub.Address, own) != own
		if !answer.OtherHub {
			err = c.recorder.Deliver(recorder.DeliveryTimeout)
		}
	case action == control.UseHub && request.Hub != nil:
		answer.Message, err = c.useHub(*request.Hub)
	case action == control.ProbeHub:
		answer.Message, err = uplink.Diagnose(ctx, c.recorder.Uplink.Target())
	default:
		answer.Done, answer.Message = c.Execute(ctx, action)
		if answer.Message != string(catalog.GuestUnknownAction) {
			c.recorder.Emit(report.Report{Kind: report.KindCommand, Command: new(answer.CommandOutcome)})
		}
		return answer
	}
	answer.Done = err == nil
	if err != nil {
		answer.Message = err.Error()
	}
	return answer
}

// useHub takes the address and token of a repeated `run --detach`. The message is empty if they are those in use.
func (c controller) useHub(hub uplink.Target) (message string, err error) {
	id := c.recorder.Journal.ID()
	if wire.SandboxID(hub.ID) != wire.SandboxID(id) {
		return "", fmt.Errorf("its id is %s, and not %s; to change that, use clawguest stop first", id, hub.ID)
	}
	hub.ID = id
	if changed, err := c.recorder.Uplink.Retarget(hub); !changed {
		return "", err
	}
	c.recorder.Journal.SetDestination(hub.Address)
	c.recorder.Emit(catalog.HubChanged.Notice(catalog.Facts{}))
	return "the running guest has taken the new hub address or token", nil
}

// connect opens the run to the hub and to commands, and keeps its folder whole.
func (c controller) connect(server *control.Server) (disconnect func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var background sync.WaitGroup
	background.Go(func() { c.recorder.Uplink.Run(ctx, c) })
	if !server.Serve(func(request control.Request) control.Answer { return c.answer(ctx, request) }) {
		c.recorder.Emit(catalog.GuestNoSocket.Warn(catalog.Facts{}))
	}
	// The end of the run does not wait for the keeper, which a disk can block.
	go c.keeper.run(ctx)
	return func() {
		cancel()
		background.Wait()
	}
}
