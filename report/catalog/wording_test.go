package catalog

import (
	"regexp"
	"testing"

	"github.com/clawguest/clawguest/report"
)

func TestOnlyOpenClawsWordingNamesOpenClaw(t *testing.T) {
	openClawOnly := regexp.MustCompile(`(?i)openclaw|claw-bridge|--fallback|--model-timeout|retry`)
	for _, c := range Causes() {
		if info, _ := c.Class.Info(); info.ClearedBy != report.ByGoodTurn {
			continue
		}
		failure := ForAnyAgent(c).Failure(Facts{})
		if text := failure.Message + " " + failure.Remedy + " " + failure.Guidance; openClawOnly.MatchString(text) || failure.Class != c.Class {
			t.Errorf("%s/%s becomes %s: %s", c.Class, c.Reason, failure.Class, text)
		}
	}
}
