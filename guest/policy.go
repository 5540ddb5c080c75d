package guest

import (
	"context"
	"errors"
	"slices"

	"github.com/clawguest/clawguest/agent/openclaw"
	"github.com/clawguest/clawguest/guest/control"
	"github.com/clawguest/clawguest/policy"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// ApplyPolicy is `clawguest policy apply`. A dry run changes and records nothing.
func (c *Client) ApplyPolicy(ctx context.Context, dryRun bool) (policy.Result, error) {
	installation := openclaw.Find(nil)
	p := installation.Policy(c.settings.StateDir, agentEnviron(), policyChoices(c.settings))
	if dryRun {
		return p.DryRun(p.Choices(), p.Sandbox(nil))
	}
	probed := newGate(c.settings, installation).Capabilities(ctx)
	result, err := p.Apply(ctx, p.Choices(), p.Sandbox(installation.Capabilities(probed)))
	if _, refused := errors.AsType[*policy.Error](err); refused {
		c.record(control.Record{Reports: checklistReports([]catalog.Finding{openclaw.ConfigFinding(err)}, nil)})
	}
	if err != nil {
		return result, err
	}
	checks := checklistReports([]catalog.Finding{result.Finding}, installation.Capabilities(probed))
	c.record(control.Record{Reports: slices.Concat(result.Reports, checks)})
	return result, nil
}

// RemovePolicy is `clawguest policy remove`.
func (c *Client) RemovePolicy(ctx context.Context) (policy.Result, error) {
	result, err := openclaw.Find(nil).Policy(c.settings.StateDir, nil, openclaw.Choices{}).Remove(ctx)
	reports := result.Reports
	if err == nil && slices.ContainsFunc(c.Status().Checks, func(check report.Check) bool { return check.Name == policy.CheckName }) {
		reports = append(reports, catalog.Withdrawal(policy.CheckName))
	}
	c.record(control.Record{Reports: reports})
	return result, err
}
