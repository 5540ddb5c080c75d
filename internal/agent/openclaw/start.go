package openclaw

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"net/http"

	"github.com/clawguest/clawguest/internal/agent"
	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/internal/system/proc"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/wrapper"
)

// Argv is the command line that the installation was found from.
func (a *Agent) Argv() []string { return a.argv }

// IsCore knows the gateway by the title that it gives itself.
func (*Agent) IsCore(argv []string) bool { return len(argv) > 0 && argv[0] == "openclaw-gateway" }

// InTurn is false, since a launcher ends with its gateway.
func (*Agent) InTurn() bool { return false }

// MayRestart is true, since a gateway's clients connect again.
func (*Agent) MayRestart() bool { return true }

// IsServer is true.
func (*Agent) IsServer() bool { return true }

// Probe asks /readyz. It falls back on the config's port, since a gateway moves to a new one without ending.
func (a *Agent) Probe(ctx context.Context) error {
	a.mu.Lock()
	port := a.port
	a.mu.Unlock()
	err := ready(ctx, port)
	if err == nil || ctx.Err() != nil {
		return err
	}
	if moved := a.configuredPort(); moved != port && ready(ctx, moved) == nil {
		a.usePort(moved)
		return nil
	}
	return err
}

func (a *Agent) usePort(port int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.port = port
}

// ready returns nil if the gateway on that loopback port says that it is ready.
func ready(ctx context.Context, port int) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://127.0.0.1:%d/readyz", port), nil)
	if err != nil {
		return err
	}
	// A bare transport has no proxy, follows no redirect, and here keeps no connection.
	response, err := (&http.Transport{DisableKeepAlives: true, DisableCompression: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("/readyz answered %d", response.StatusCode)
	}
	return nil
}

// BeforeStart checks that the port is free, and puts back whatever of the policy has been overwritten.
func (a *Agent) BeforeStart(ctx context.Context, last *report.Failure) *report.Failure {
	port := a.configuredPort()
	a.usePort(port)
	a.noteDeath(last)
	a.turns.AgentStarting()
	// Another process's answer on that port would pass for readiness.
	if failure := portFailure(port); failure != nil {
		return failure
	}
	result, err := a.policy.BeforeStart(ctx, a.noteFacts(a.host.Status().Capabilities))
	if err != nil {
		failure := ConfigFinding(err).Failure
		failure.Subject = report.Agent
		return failure
	}
	a.emit(result.Reports)
	return nil
}

func portFailure(port int) *report.Failure {
	facts := catalog.Facts{Subject: report.Agent, Evidence: report.Evidence{Port: port}}
	var taken bool
	switch facts.PID, taken = proc.PortOwner(facts.Port); {
	case !taken:
		return nil
	case facts.PID == 0:
		return new(catalog.StartPortTaken.Failure(facts))
	default:
		return new(catalog.StartPortOwned.Failure(facts))
	}
}

// exitBadConfig is EX_CONFIG, which OpenClaw also gives for a taken port.
const exitBadConfig = 78

// ExplainExit may trust the output of a gateway that was never ready, since that has run no turn.
func (a *Agent) ExplainExit(exit wrapper.Exit) *report.Failure {
	if failure := agent.ExplainNodeExit(exit); failure != nil || exit.WasReady || exit.Evidence.ExitCode == nil {
		return failure
	}
	facts, port := catalog.Facts{Subject: report.Agent, Evidence: exit.Evidence}, a.configuredPort()
	if failure := portFailure(port); failure != nil {
		return failure
	}
	switch tail := exit.Tail(); {
	case bytes.Contains(tail, []byte("another gateway instance is already listening")):
		facts.Port = port
		return new(catalog.StartPortTaken.Failure(facts))
	case bytes.Contains(tail, []byte("Invalid config at ")), *exit.Evidence.ExitCode == exitBadConfig:
		return new(catalog.StartConfigRefused.Failure(facts))
	default:
		return nil
	}
}

// RetryStart takes the operator's choices out of the config of a gateway that gave up by itself.
func (a *Agent) RetryStart(ctx context.Context, failure *report.Failure) bool {
	if failure.Evidence.ExitCode == nil || failure.Class != report.StartFailed && failure.Class != report.ConfigInvalid {
		return false
	}
	withholding, err := a.policy.WithholdMore(ctx)
	if err != nil {
		log.Printf("cannot withhold the policy's choices: %v", err)
	}
	return withholding
}
