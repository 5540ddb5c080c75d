package checklist

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/clawguest/clawguest/report/catalog"
)

// ElasticClaw keeps the last 1200 bytes of a failed command's output, and of those
// the first 4 lines. The sizes add up to 984 with the newlines, which leaves room
// for a last line that says that the hub could not be told.
const (
	maxLines       = 4
	firstLineBytes = 470
	otherLineBytes = 170
)

// Brief is the outcome in at most 4 lines. The highest failure comes first, with
// its remedy; then come the other failures, and then warnings.
func Brief(findings []catalog.Finding) string {
	failures := catalog.RankedFailures(findings)
	var lines []string
	if len(failures) == 0 {
		lines = append(lines, summary(findings))
	}
	rest := slices.Concat(failures, warnings(findings))
	for ; len(rest) > 0 && (len(lines) < maxLines-1 || len(rest) == 1); rest = rest[1:] {
		limit := otherLineBytes
		if len(lines) == 0 {
			limit = firstLineBytes
		}
		lines = append(lines, describe(rest[0], limit))
	}
	if len(rest) > 0 {
		names := make([]string, len(rest))
		for i, finding := range rest {
			names[i] = finding.Name
		}
		lines = append(lines, fitBytes(shield(fmt.Sprintf("and %d more: %s", len(rest), strings.Join(names, ", "))), otherLineBytes))
	}
	return strings.Join(lines, "\n") + "\n"
}

// describe leaves the remedy out rather than cut it short.
func describe(finding catalog.Finding, limit int) string {
	text := finding.Message
	if finding.Failure == nil {
		text = "warning: " + text
	}
	if whole := shield(text + ". " + finding.Remedy); finding.Remedy != "" && len(whole) <= limit {
		return whole
	}
	return fitBytes(shield(text), limit)
}

func fitBytes(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len("…")], "") + "…"
}

// joiner has no width, so a name reads the same with it.
const joiner = "\u2060"

// hubTriggers match what ElasticClaw would take for a secret, or for another kind
// of failure. The catalog avoids them, but a name such as task-runner-service cannot.
var hubTriggers = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(?:sk-|gh[pousr]_|github_pat_|lin_api_|xox[a-z]-)[\w-]{12}` +
		`|(?:token|bearer|password|secret|api[ _-]?key)[\s:=]+\S{12}` +
		`|(?:key|token|secret|password|pass|auth|credential|cookie)\w* ?=` +
		`|provider (?:lost|"|configured)|(?:unknown|unsupported) provider|vm not found|template ["']|is not configured|secret_ref` +
		`|cannot read issue|no tenant|db insert|artifact storage|hub identity|workspace secrets|(?:workflow|factory) trigger|task run analytics` +
		`|(?:provision|provisioning|bootstrap|openclaw) failed|start claw-bridge|connector download|^declare -x`)
})

// longRun is one short of the run for which ElasticClaw drops a whole line.
var longRun = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[\w+/=-]{79}`) })

// shield makes text one line that the hub passes on whole. Real secrets were
// masked when the finding was made.
func shield(text string) string {
	text = strings.NewReplacer("<", "‹", ">", "›").Replace(strings.Join(strings.Fields(text), " "))
	// Matches can overlap, so each is broken before the next is sought.
	for {
		match := hubTriggers().FindStringIndex(text)
		if match == nil {
			return longRun().ReplaceAllString(text, "${0}"+joiner)
		}
		_, width := utf8.DecodeRuneInString(text[match[0]:])
		text = text[:match[0]+width] + joiner + text[match[0]+width:]
	}
}
