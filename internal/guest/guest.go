// Package guest puts the parts in order: gate, then policy, then supervision, with
// every report going to the journal and from there to the hub.
//
// This package is not Go API.
package guest

import (
	"context"
	"os"
	"sync/atomic"
	"time"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/control"
	"github.com/clawguest/clawguest/internal/settings"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/journal"
	"github.com/clawguest/clawguest/report/uplink"
)

// Guest is one command's view of the state folder and the hub.
type Guest struct {
	settings settings.Settings
	Journal  *journal.Journal
	// uplink is nil while there is no hub.
	uplink atomic.Pointer[uplink.Uplink]
	// run is set while this process is `clawguest run`.
	run atomic.Pointer[run]
}

// Open touches neither the disk nor the network. Its errors are faults in the settings.
// Unless the settings give an id, the guest keeps the one in the journal, so that a
// bare `clawguest status` speaks of the run that it sits beside.
func Open(s settings.Settings) (*Guest, error) {
	options := journal.Options{ID: s.ID, Sandbox: journal.Sandbox(os.Getenv), Destination: s.Hub}
	g := &Guest{settings: s, Journal: journal.Open(s.StateDir, options)}
	if g.Journal.ID() == "" {
		g.Journal.Close()
		options.ID = DefaultID()
		g.Journal = journal.Open(s.StateDir, options)
	}
	if s.Hub == "" {
		return g, nil
	}
	link, err := uplink.New(g.uplinkOptions(g.hub()))
	g.uplink.Store(link)
	return g, err
}

func (g *Guest) hub() control.Hub {
	s := g.settings
	return control.Hub{ID: s.ID, Address: s.Hub, Token: s.HubToken, CAFile: s.HubCA, AllowCleartext: s.HubAllowCleartext}
}

func (g *Guest) uplinkOptions(hub control.Hub) uplink.Options {
	return uplink.Options{
		Hub: hub.Address, ID: g.Journal.ID(), Token: hub.Token, CAFile: hub.CAFile, AllowCleartext: hub.AllowCleartext,
		Source: g.Journal, Emit: func(r report.Report) { g.emit(r) }, Heartbeat: g.heartbeat,
		Warnings: func() []report.Note { return g.Journal.Document().Warnings },
		OnCommand: func(ctx context.Context, action report.Action) (bool, string) {
			return g.run.Load().obey(ctx, action)
		},
	}
}

// DefaultID is the id of a guest that nothing names.
func DefaultID() string {
	if host, _ := os.Hostname(); host != "" {
		return host
	}
	return "localhost"
}

func (g *Guest) emit(reports ...report.Report) {
	g.Journal.Append(reports...)
	if link := g.uplink.Load(); link != nil {
		link.Wake()
	}
}

func (g *Guest) record(findings []catalog.Finding, capabilities map[string]report.Capability) {
	// The caller may print these failures too, and must show the journal's time.
	now := time.Now().UTC()
	for _, finding := range findings {
		if finding.Failure != nil && finding.Failure.At.IsZero() {
			finding.Failure.At = now
		}
	}
	g.emit(catalog.Checklist(findings, capabilities)...)
}

func (g *Guest) heartbeat() report.Heartbeat {
	var beat report.Heartbeat
	if memory, ok := cgroup.Self().Memory(); ok {
		beat.Memory = &report.Memory{UsedBytes: memory.Used, LimitBytes: memory.Limit}
	}
	if r := g.run.Load(); r != nil {
		beat.Turn = r.turn.Load()
	}
	return beat
}

// deliveryTimeout is all that an unreachable hub can add to a command.
const deliveryTimeout = 2 * time.Second

// Deliver sends what the hub lacks, since the sandbox may be deleted as soon as
// the command returns. A failure is not the command's: the journal keeps the
// reports for the next sender, and the status shows why.
func (g *Guest) Deliver() { g.deliverWithin(deliveryTimeout) }

func (g *Guest) deliverWithin(timeout time.Duration) {
	if link := g.uplink.Load(); link != nil {
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		_ = link.Flush(ctx)
	}
}

// Await returns the status once it satisfies done, or as it stands when ctx ends.
func (g *Guest) Await(ctx context.Context, done func(report.Document) bool) (report.Document, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var changes <-chan struct{}
	for {
		doc := g.Journal.Document()
		if done(doc) || ctx.Err() != nil {
			return doc, ctx.Err()
		}
		if changes == nil {
			// Most calls end above. This one looks again, for what came before the watch.
			changes = g.Journal.Changes(ctx)
			continue
		}
		select {
		case <-changes:
		case <-ctx.Done():
		}
	}
}

// inForce returns the failure of that class, or nil.
func inForce(doc report.Document, class report.Class) *report.Failure {
	for i, failure := range doc.Conditions {
		if failure.Class == class {
			return &doc.Conditions[i]
		}
	}
	return nil
}

// AgentFailure returns the failure that ended the agent or keeps it from being ready, or nil.
func AgentFailure(doc report.Document) *report.Failure {
	for i, failure := range doc.Conditions {
		if failure.Subject == report.Agent {
			return &doc.Conditions[i]
		}
	}
	return nil
}

// startSettled reports whether a start has come to something, good or bad.
func startSettled(doc report.Document) bool {
	return doc.Ready() || doc.Terminal || inForce(doc, report.StartTimeout) != nil
}
