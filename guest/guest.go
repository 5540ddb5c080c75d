// Package guest puts the parts in order. [Run] is `clawguest run`: gate, preparation,
// then supervision, with every report going to the journal and from there to the hub.
// [Client] is every other command, which asks the running guest where there is one.
package guest

import (
	"os"
	"slices"
	"strings"

	"github.com/clawguest/clawguest/guest/journal"
	"github.com/clawguest/clawguest/guest/settings"
	"github.com/clawguest/clawguest/guest/uplink"
	"github.com/clawguest/clawguest/report"
)

// DefaultID is the id of a guest that nothing names.
func DefaultID() string {
	if host, _ := os.Hostname(); host != "" {
		return host
	}
	return "localhost"
}

// journalOptions keep the id in the journal unless the settings give one, so that a bare
// `clawguest status` speaks of the run that it sits beside.
func journalOptions(s settings.Settings) journal.Options {
	host, _ := os.Hostname()
	return journal.Options{ID: s.ID, DefaultID: DefaultID(), Sandbox: journal.Sandbox(os.Getenv), Host: host, Destination: s.Hub}
}

func hubTarget(s settings.Settings, id string) uplink.Target {
	return uplink.Target{Address: s.Hub, ID: id, Token: s.HubToken, CAFile: s.HubCA, AllowCleartext: s.HubAllowCleartext}
}

// agentEnviron leaves out the guest's token and the receiver's secrets. The hub's
// address goes too, since a clawguest that the agent calls could not use it.
func agentEnviron() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return name == "CLAWGUEST_HUB" || strings.HasPrefix(name, "CLAWGUEST_HUB_") || name == "CLAWGUEST_OPERATOR_TOKEN"
	})
}

// findFailure returns the first failure in force that matches, or nil.
func findFailure(doc report.Document, match func(report.Failure) bool) *report.Failure {
	if i := slices.IndexFunc(doc.Conditions, match); i >= 0 {
		return &doc.Conditions[i]
	}
	return nil
}

// AgentFailure returns the failure that ended the agent or keeps it from being ready, or nil.
func AgentFailure(doc report.Document) *report.Failure {
	return findFailure(doc, func(f report.Failure) bool { return f.Subject == report.Agent })
}

// Describe is a failure on one line, cause first.
func Describe(failure *report.Failure) string {
	return failure.Message + " (" + string(failure.Class) + "). " + failure.Remedy
}
