package checklist

import (
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// Reports gives the reports for findings. It stamps their failures, so that a caller prints the journal's time.
func Reports(findings []catalog.Finding, capabilities map[string]report.Capability) []report.Report {
	now := time.Now().UTC()
	for _, finding := range findings {
		if finding.Failure != nil && finding.Failure.At.IsZero() {
			finding.Failure.At = now
		}
	}
	return catalog.Checklist(findings, capabilities)
}
