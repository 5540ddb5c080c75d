package openclaw

import (
	"context"
	"errors"
	"log"
	"os"
	"path/filepath"
	"slices"

	"github.com/clawguest/clawguest/internal/atomicfile"
	"github.com/clawguest/clawguest/internal/openclawconfig"
	"github.com/clawguest/clawguest/policy"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// Prepare applies the policy.
func (a *Agent) Prepare(ctx context.Context, probed map[string]report.Capability) []catalog.Finding {
	return []catalog.Finding{a.applyPolicy(ctx, a.Capabilities(probed))}
}

func (a *Agent) applyPolicy(ctx context.Context, capabilities map[string]report.Capability) catalog.Finding {
	if a.isUnconfigured() && !a.makesConfig() {
		a.createConfig()
	}
	return a.reportPolicy(a.policy.Apply(ctx, a.policy.Choices(), a.noteFacts(capabilities)))
}

// restorePolicy puts back whatever of the policy has been overwritten, or tries again to apply it.
func (a *Agent) restorePolicy(ctx context.Context) *report.Failure {
	capabilities := a.host.Status().Capabilities
	if a.unapplied.Load() != nil {
		return a.applyPolicy(ctx, capabilities).Failure
	}
	return a.reportPolicy(a.policy.BeforeStart(ctx, a.noteFacts(capabilities))).Failure
}

// reportPolicy reports the outcome of applying the policy, and returns its line of the checklist.
// A policy that cannot be written is no reason to keep the agent from its work.
func (a *Agent) reportPolicy(result policy.Result, err error) catalog.Finding {
	if err == nil {
		a.emit(result.Reports)
		a.policyWarning.ClearAll()
		before := a.unapplied.Swap(nil)
		if before != nil {
			a.emit(catalog.Checklist([]catalog.Finding{result.Finding}, nil))
		}
		return result.Finding
	}
	refusal, warning := ConfigFinding(err), &catalog.PolicyNotApplied
	switch {
	case policy.IsUnwritable(err):
	case a.isUnconfigured() && a.makesConfig():
		warning = &catalog.PolicyAwaitsConfig
	case !a.isUnconfigured():
		return refusal
	}
	facts := catalog.Facts{Subject: policy.CheckName}
	a.unapplied.Store(warning)
	a.policyWarning.Raise(warning.Note(facts))
	return warning.Finding(facts)
}

// isUnconfigured reports whether there is no config, and the command line has the gateway start without one.
func (a *Agent) isUnconfigured() bool {
	_, err := os.Lstat(openclawconfig.ConfigPath(a.getenv))
	return errors.Is(err, os.ErrNotExist) && (slices.Contains(a.words, "--allow-unconfigured") || a.makesConfig())
}

// makesConfig reports whether the command is `gateway --dev`, which writes a config where there is none.
func (a *Agent) makesConfig() bool {
	return slices.Contains(a.words[slices.Index(a.words, "gateway")+1:], "--dev")
}

// createConfig makes an empty config, which means the same as none, to hold the policy.
func (a *Agent) createConfig() {
	path := openclawconfig.ConfigPath(a.getenv)
	if openclawconfig.ReadOnly(a.getenv) {
		return
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), atomicfile.Write(path, []byte("{\n}\n"), 0o600)); err != nil {
		log.Printf("cannot create a config for the policy: %v", err)
	}
}

// keepPolicy keeps the policy applied until ctx ends, if the gateway has it or can now be given it.
func (a *Agent) keepPolicy(ctx context.Context) {
	status := a.host.Status()
	if a.unapplied.Load() == &catalog.PolicyAwaitsConfig {
		a.applyPolicy(ctx, status.Capabilities)
	}
	if a.unapplied.Load() == nil {
		a.policy.Watch(ctx, slices.ContainsFunc(status.Conditions, func(f report.Failure) bool { return f.Class == report.PolicyDrift }), a.host.Emit)
	}
}
