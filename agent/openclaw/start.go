package openclaw

import (
	"bytes"
	"context"
	"log"
	"path/filepath"
	"slices"
	"strings"

	"github.com/clawguest/clawguest/agent"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/wrapper"
)

// Argv is the command line that the installation was found from.
func (a *Agent) Argv() []string { return a.argv }

// IsProgram knows the gateway and its launcher: by the titles that they give themselves, which
// depend on the release, or until then by Node's command line.
func (*Agent) IsProgram(argv []string) bool {
	if len(argv) == 1 {
		return argv[0] == "openclaw" || argv[0] == "openclaw-gateway"
	}
	command := slices.Index(argv, "gateway")
	return command > 1 && isNode(argv[0]) && slices.ContainsFunc(argv[1:command], func(word string) bool {
		return strings.Contains(word, "openclaw") || strings.HasSuffix(word, "dist/index.js") || strings.HasSuffix(word, "dist/entry.js")
	})
}

func isNode(program string) bool {
	return slices.Contains([]string{"node", "nodejs"}, filepath.Base(program))
}

// InTurn is false, since a launcher ends with its gateway.
func (*Agent) InTurn() bool { return false }

// MayRestart is true, since a gateway's clients connect again.
func (*Agent) MayRestart() bool { return true }

// IsServer is true.
func (*Agent) IsServer() bool { return true }

// BeforeStart checks that the port is free, and puts back whatever of the policy has been overwritten.
func (a *Agent) BeforeStart(ctx context.Context, last *report.Failure) *report.Failure {
	endpoint := a.configuredEndpoint()
	a.mu.Lock()
	a.endpoint, a.started = endpoint, false
	a.mu.Unlock()
	a.noteDeath(last)
	a.turns.AgentStarting()
	// Another process's answer on that port would pass for readiness.
	if failure := portFailure(endpoint.Port); failure != nil {
		return failure
	}
	if failure := a.restorePolicy(ctx); failure != nil {
		failure.Subject = report.Agent
		return failure
	}
	a.chooseEnviron(false)
	return nil
}

func portFailure(port int) *report.Failure {
	facts := catalog.Facts{Subject: report.Agent, Evidence: report.Evidence{Port: port}}
	var taken bool
	facts.PID, taken = proc.PortOwner(port)
	switch {
	case !taken:
		return nil
	case facts.PID == 0:
		return new(catalog.StartPortTaken.Failure(facts))
	default:
		return new(catalog.StartPortOwned.Failure(facts))
	}
}

// refusals are the words with which a gateway says why it will not start. Its exit code
// cannot tell: 78 stands for nearly all of them, and 1 and 0 for some on older releases.
var refusals = []struct {
	words string
	cause *catalog.Cause
}{
	{"another gateway instance is already listening", &catalog.StartPortTaken},
	{"Invalid config at ", &catalog.StartConfigRefused},
	{"OpenClaw config is invalid", &catalog.StartConfigRefused},
	{"Gateway start blocked: ", &catalog.GatewayNotLocal},
	{"Refusing to bind gateway to ", &catalog.GatewayWithoutAuth},
	{"but no password is configured", &catalog.GatewayWithoutPassword},
	{"but gateway.auth.mode is unset", &catalog.GatewayWithTwoSecrets},
	{"required secrets are unavailable", &catalog.GatewaySecretMissing},
	{"gateway tls: failed", &catalog.GatewayBadCertificate},
	{"gateway tls: cert/key missing", &catalog.GatewayBadCertificate},
	{"uses newer schema version", &catalog.GatewayNewerState},
	{"is older than the config last written by", &catalog.GatewayNewerState},
	{"gateway requires a newer OpenClaw", &catalog.GatewayNewerState},
	{" migration. Stop the service", &catalog.GatewayNeedsMigration},
}

// ExplainExit may trust the output of a gateway that was never ready, since that has run no turn.
func (a *Agent) ExplainExit(exit wrapper.Exit) *report.Failure {
	if failure := agent.ExplainNodeExit(exit); failure != nil || exit.WasReady || exit.Evidence.ExitCode == nil {
		return failure
	}
	facts, port := catalog.Facts{Subject: report.Agent, Evidence: exit.Evidence}, a.configuredEndpoint().Port
	if failure := portFailure(port); failure != nil {
		return failure
	}
	cause := lastRefusal(exit.Tail())
	if cause == nil {
		return nil
	}
	if cause.Class == report.PortInUse {
		facts.Port = port
	}
	return new(cause.Failure(facts))
}

// lastRefusal returns the cause that output gives last, since it may begin with that of an earlier start.
func lastRefusal(output []byte) (cause *catalog.Cause) {
	last := -1
	for _, refusal := range refusals {
		if at := bytes.LastIndex(output, []byte(refusal.words)); at > last {
			last, cause = at, refusal.cause
		}
	}
	return cause
}

// RetryStart takes the operator's choices out of the config of a gateway that gave up by itself, unless it named another cause.
func (a *Agent) RetryStart(ctx context.Context, failure *report.Failure) bool {
	is := func(cause catalog.Cause) bool { return failure.Class == cause.Class && failure.Reason == cause.Reason }
	if !is(catalog.StartExited) && !is(catalog.StartConfigRefused) {
		return false
	}
	withholding, err := a.policy.WithholdMore(ctx)
	if err != nil {
		log.Printf("cannot withhold the policy's choices: %v", err)
	}
	return withholding
}
