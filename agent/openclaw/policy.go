package openclaw

import (
	"cmp"
	"context"
	"errors"
	"log"
	"time"

	"github.com/clawguest/clawguest/internal/bounded"
	"github.com/clawguest/clawguest/internal/openclawconfig"
	"github.com/clawguest/clawguest/policy"
	"github.com/clawguest/clawguest/probes"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// Choices are the operator's settings for the policy. One that is not set stays as it was last applied.
type Choices struct {
	Fallbacks    []string
	ModelTimeout time.Duration
	KeepRefusing *bool
}

// Policy is the policy of one installation, with the operator's choices.
type Policy struct {
	*policy.Policy
	installation Installation
	environ      []string
	choices      Choices
}

// Policy touches no file. environ is the environment that the gateway gets.
func (i Installation) Policy(stateDir string, environ []string, choices Choices) Policy {
	target := policy.Target{ConfigPath: openclawconfig.ConfigPath(i.getenv), StateDir: stateDir, Version: i.Version, Getenv: i.getenv}
	return Policy{policy.New(target), i, environ, choices}
}

// Choices returns what was last applied, overridden by the operator's choices, so that a bare `run` keeps
// the fallbacks of an earlier `policy apply`.
func (p Policy) Choices() policy.Choices {
	choices := p.Remembered()
	if len(p.choices.Fallbacks) > 0 {
		choices.Fallbacks = p.choices.Fallbacks
	}
	choices.ModelTimeout = cmp.Or(p.choices.ModelTimeout, choices.ModelTimeout)
	if p.choices.KeepRefusing != nil {
		choices.KeepRefusing = *p.choices.KeepRefusing
	}
	return choices
}

// Sandbox measures what the policy follows. It leaves out the repositories and the last failure, which only a run knows.
func (p Policy) Sandbox(capabilities map[string]report.Capability) policy.Sandbox {
	facts := policy.MeasureSandbox(capabilities)
	// A folder on PATH may be on a dead mount.
	facts.LocalBrowser = bounded.Call(context.Background(), 5*time.Second, false, func(context.Context) bool {
		_, found := probes.FindBrowser(p.environ, p.installation.Needs().Browser)
		return found
	})
	return facts
}

// ConfigFinding is the failed check for an error of the policy.
func ConfigFinding(err error) catalog.Finding {
	log.Printf("cannot apply the policy: %v", err)
	if refusal, ok := errors.AsType[*policy.Error](err); ok {
		return refusal.Finding
	}
	return catalog.PolicyUnwritable.Finding(catalog.Facts{Subject: policy.CheckName, Name: "the state folder"})
}
