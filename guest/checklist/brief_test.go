package checklist

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// hubRules are ElasticClaw's: what it masks, what makes it drop a line, and what it
// takes for a kind of failure that gets no new sandbox or blames the provider.
var hubRules = regexp.MustCompile(`(?i)[<>]|(token|bearer|password|secret|api key)\s+\S{12}|(sk-|ghp_)[\w-]{12}` +
	`|(KEY|TOKEN|SECRET|PASSWORD|PASS|AUTH|CREDENTIAL|COOKIE)=|[\w+/=-]{80}` +
	`|provider lost|vm not found|template ["']| is not configured|provider "|unknown provider|secret_ref|provision(ing)? failed`)

// Later rules, which only matter where no "bootstrap failed" prefix wins first.
var laterHubRules = regexp.MustCompile(`(?i)bootstrap failed|start claw-bridge|verify gh auth failed|restore failed|command failed|gate failed|sandbox terminated|ttl expired`)

func TestTheWholeCatalogSurvivesTheHub(t *testing.T) {
	facts := catalog.Facts{Name: "api", Other: "web"}
	var texts []string
	for _, cause := range catalog.Causes() {
		failure := cause.Failure(facts)
		texts = append(texts, failure.Message+". "+failure.Remedy+" "+failure.Guidance)
		workspace := strings.HasPrefix(failure.Message, "workspace incomplete: ")
		if _, known := cause.Class.Info(); !known || failure.Remedy == "" || workspace != (cause.Class == report.WorkspaceIncomplete) {
			t.Errorf("this failure is malformed: %+v", failure)
		}
	}
	for _, warning := range catalog.Warnings() {
		note := warning.Note(facts)
		texts = append(texts, note.Message+". "+note.Remedy)
	}
	for _, phrase := range catalog.Phrases() {
		texts = append(texts, phrase.Fill(facts))
	}
	for _, class := range report.Classes() {
		texts = append(texts, class.Summary+". "+class.Remedy)
	}
	for _, text := range texts {
		if found := hubRules.FindString(text) + laterHubRules.FindString(text); found != "" || strings.Contains(text, "{") {
			t.Errorf("%q has %q, or an unknown blank", text, found)
		}
	}
}

func TestBriefAlwaysFits(t *testing.T) {
	random, causes, warnings := rand.New(rand.NewPCG(5, 6)), catalog.Causes(), catalog.Warnings()
	pieces := []string{"task-runner-service-a", "deep/", "日本語", "<b>", "\n", "API_KEY=", " token ", "vm not found", strings.Repeat("ab/", 30), "x"}
	for range 40 {
		var findings []catalog.Finding
		for range random.IntN(30) {
			var name strings.Builder
			for range 1 + random.IntN(8) {
				name.WriteString(pieces[random.IntN(len(pieces))])
			}
			facts := catalog.Facts{Subject: name.String(), Name: name.String(), Other: name.String()}
			if random.IntN(3) == 0 {
				findings = append(findings, causes[random.IntN(len(causes))].Finding(facts))
			} else {
				findings = append(findings, warnings[random.IntN(len(warnings))].Finding(facts))
			}
		}
		brief := Brief(findings)
		if len(brief) > 1200 || strings.Count(brief, "\n") > 4 || !utf8.ValidString(brief) || hubRules.MatchString(brief) {
			t.Fatalf("the hub would spoil %q, for %q", brief, hubRules.FindString(brief))
		}
		if failures := catalog.RankedFailures(findings); len(failures) > 0 && !strings.HasPrefix(brief, shield(failures[0].Message)[:3]) {
			t.Fatalf("%q does not begin with %q", brief, failures[0].Message)
		}
	}
}
