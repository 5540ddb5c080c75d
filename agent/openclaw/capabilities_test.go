package openclaw

import (
	"maps"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/probes"
	"github.com/clawguest/clawguest/report"
)

func TestTheConfigNarrowsTheProbedCapabilities(t *testing.T) {
	const byProbe = "the probe's reason"
	for name, c := range map[string]struct {
		config string
		// refused is the capability that the probe found unavailable.
		refused string
		// want has the state of each capability that is not available, with a part of its reason.
		want map[string]string
	}{
		"defaults":     {config: "{}", want: map[string]string{"elevated": "unknown: allowFrom"}},
		"elevated off": {config: "{tools: {elevated: {enabled: false}}}", want: map[string]string{"elevated": "unavailable: turned off"}},
		"some tools denied": {config: `{tools: {deny: ["edit", "process", "browser"]}}`, want: map[string]string{
			"elevated": "unknown: allowFrom", "file": "unavailable: denies edit", "process": "unavailable: denies process", "browser": "unavailable: denies browser",
		}},
		"exec denied": {config: `{tools: {deny: ["exec"]}}`, want: map[string]string{"elevated": "unavailable: denies exec", "process": "unavailable: denies exec"}},
		"denied and refused": {config: `{tools: {deny: ["write"]}}`, refused: "file", want: map[string]string{
			"elevated": "unknown: allowFrom", "file": "unavailable: " + byProbe,
		}},
		"remote browser": {config: "{browser: {attachOnly: true}}", refused: "browser", want: map[string]string{
			"elevated": "unknown: allowFrom", "browser": "unknown: remote browser",
		}},
		"no config": {refused: "browser", want: map[string]string{
			"elevated": "unknown: could not be read", "file": "unknown: could not be read", "process": "unknown: could not be read", "browser": "unavailable: " + byProbe,
		}},
	} {
		probed := map[string]report.Capability{}
		for _, capability := range []string{report.CapabilityBrowser, report.CapabilityFile, report.CapabilityProcess, probes.CapabilitySudo} {
			probed[capability] = report.Capability{State: report.Available, Reason: byProbe}
		}
		if c.refused != "" {
			probed[c.refused] = report.Capability{State: report.Unavailable, Reason: byProbe}
		}
		before := maps.Clone(probed)
		all := installationWithConfig(t, "2026.9.6", c.config).Capabilities(probed)
		if len(all) != len(before)+1 || !maps.Equal(probed, before) {
			t.Errorf("%s: the result is %v, and the argument has become %v", name, all, probed)
		}
		for capability, got := range all {
			state, reason, narrowed := strings.Cut(c.want[capability], ": ")
			if !narrowed {
				state, reason = string(report.Available), byProbe
			}
			if string(got.State) != state || !strings.Contains(got.Reason, reason) {
				t.Errorf("%s: %s is %+v, want %s (%s)", name, capability, got, state, reason)
			}
		}
	}
}
