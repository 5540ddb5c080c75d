package client

import (
	"context"
	"time"

	"github.com/clawguest/clawguest/guest/checklist"
	"github.com/clawguest/clawguest/guest/control"
	"github.com/clawguest/clawguest/guest/failures"
	"github.com/clawguest/clawguest/guest/settings"
	"github.com/clawguest/clawguest/probes"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// GateOptions are those of `clawguest gate`.
type GateOptions struct {
	// NeedAgent also requires a ready agent. NoRecord leaves no trace in the journal or at the hub.
	NeedAgent, NoRecord bool
	// AboutToStart fails the gate for what the agent needs in order to start, such as its interpreter.
	AboutToStart bool
	// Progress, if set, is told what a check is doing.
	Progress func(check, doing string)
}

// Gate checks, and records what it found. It returns ctx's error, having recorded nothing, if the checks were interrupted.
func (c *Client) Gate(ctx context.Context, profile settings.Profile, options GateOptions) (probes.Result, error) {
	waitUntil := time.Now().Add(c.settings.Wait)
	gate := c.settings.Gate(profile)
	gate.Progress = options.Progress
	if !options.AboutToStart {
		gate.Needs = gate.Needs.Advisory()
	}
	result := gate.Check(ctx)
	if err := ctx.Err(); err != nil {
		return result, err
	}
	result.Capabilities = profile.Capabilities(result.Capabilities)
	for _, finding := range result.Findings {
		if finding.Failure != nil && !options.NoRecord {
			catalog.OfferWithdrawal(finding.Failure)
		}
	}
	record := control.Record{Reports: checklist.Reports(result.Findings, result.Capabilities), Workspace: gate.Workspace, Repos: gate.Repos}
	if options.NeedAgent {
		waiting, cancel := context.WithDeadline(ctx, waitUntil)
		defer cancel()
		doc := c.Await(waiting, func(doc report.Document) bool { return doc.Ready() || doc.Run != nil && doc.Terminal })
		finding := agentFinding(doc)
		result.Findings = append(result.Findings, finding)
		if finding.Failure != nil && finding.Failure.At.IsZero() {
			finding.Failure.At = time.Now().UTC()
		}
		// Once there has been a run, its own reports say how the agent stands.
		if doc.Run == nil {
			record.Reports = append(record.Reports, report.Report{Kind: report.KindFailure, Failure: finding.Failure})
		}
	}
	if !options.NoRecord {
		c.record(record)
	}
	return result, ctx.Err()
}

// agentFinding is the line of the checklist that says whether the agent is ready.
func agentFinding(doc report.Document) catalog.Finding {
	facts := catalog.Facts{Subject: report.Agent}
	cause := failures.OfAgent(doc)
	if doc.Status == report.StatusOffline {
		cause = doc.Failure
	}
	switch {
	case cause != nil:
		check := report.Check{Name: report.Agent, Result: report.Fail, Reason: string(cause.Class), Message: cause.Message, Remedy: cause.Remedy}
		return catalog.Finding{Check: check, Failure: cause}
	case doc.Ready():
		return catalog.GuestAgentReady.Pass(facts)
	case doc.Run != nil && !doc.Terminal && doc.Status != report.StatusIdle:
		return catalog.GuestAgentStarting.Finding(facts)
	default:
		return catalog.GuestNoAgent.Finding(facts)
	}
}

// Capabilities probes the sandbox, and narrows the result to what that kind of agent can use.
func (c *Client) Capabilities(ctx context.Context, profile settings.Profile) map[string]report.Capability {
	return profile.Capabilities(c.settings.Gate(profile).Capabilities(ctx))
}

// Record puts reports and findings in the journal, and delivers them.
func (c *Client) Record(reports []report.Report, findings []catalog.Finding, capabilities map[string]report.Capability) {
	if len(findings) > 0 {
		reports = append(reports, checklist.Reports(findings, capabilities)...)
	}
	c.record(control.Record{Reports: reports})
}
