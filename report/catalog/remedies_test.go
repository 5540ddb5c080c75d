package catalog

import (
	"regexp"
	"testing"

	"github.com/clawguest/clawguest/report"
)

func TestClassesAndGeneralCausesOfTurnsNameNoAgent(t *testing.T) {
	agentsOwn := regexp.MustCompile(`(?i)openclaw|claw-bridge|gateway|claude|codex|--fallback|--model-timeout`)
	for _, class := range report.Classes() {
		if text := class.Summary + " " + class.Remedy; agentsOwn.MatchString(text) {
			t.Errorf("%s says: %s", class.Class, text)
		}
	}
	for _, c := range Causes() {
		if info, _ := c.Class.Info(); info.ClearedBy != report.ByGoodTurn {
			continue
		}
		general := ForAnyAgent(c)
		if text := general.Sentence + " " + general.Remedy + " " + general.Guidance; agentsOwn.MatchString(text) {
			t.Errorf("%s says: %s", general.ID, text)
		}
	}
}

func TestAnAgentsVersionDiffersOnlyInItsRemedyAndID(t *testing.T) {
	own := OpenClawRemedies.For(TurnDeadline)
	if own.Remedy == TurnDeadline.Remedy || own.ID == TurnDeadline.ID || ForAnyAgent(own) != TurnDeadline {
		t.Errorf("OpenClaw's version is %+v", own)
	}
	own.ID, own.Remedy = TurnDeadline.ID, TurnDeadline.Remedy
	if own != TurnDeadline || OpenClawRemedies.For(TurnOutputLimit) != TurnOutputLimit || Remedies(nil).For(TurnDeadline) != TurnDeadline {
		t.Error("more than the remedy has changed")
	}
}

// pointsAtWhatIsGone matches advice to read something that goes with the sandbox.
var pointsAtWhatIsGone = regexp.MustCompile(`(?i)\b(read|see|check|look|search|inspect|find)\b[^.;]*('s|its|the) (\w+ )?(logs?|output|stderr|transcript)\b|\blogs? (says?|shows?|tells?|has|names)\b|in the sandbox with clawguest`)

func TestNoRemedyTellsTheOperatorToReadWhatIsGone(t *testing.T) {
	for _, known := range []string{"Read the end of the agent's log.", "Look for clawguest-guard in the gateway's log.", "the gateway refused; its log says why"} {
		if !pointsAtWhatIsGone.MatchString(known) {
			t.Errorf("%q would pass", known)
		}
	}
	var texts []string
	for _, class := range report.Classes() {
		texts = append(texts, class.Remedy)
	}
	for _, c := range Causes() {
		texts = append(texts, c.Sentence, c.Remedy)
	}
	for _, w := range Warnings() {
		texts = append(texts, w.Sentence, w.Remedy)
	}
	for _, p := range Phrases() {
		texts = append(texts, string(p))
	}
	for _, text := range texts {
		if pointsAtWhatIsGone.MatchString(text) {
			t.Errorf("the sandbox may have been deleted: %s", text)
		}
	}
}
