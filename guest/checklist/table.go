package checklist

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// The terminal's codes for what is painted.
const (
	dim    = "2"
	red    = "31"
	green  = "32"
	yellow = "33"
)

type row struct {
	mark, colour, name, text, remedy string
}

// The marks are words, so that the table reads the same without colour.
func checkRow(check report.Check) row {
	colour := map[report.Result]string{report.Pass: green, report.Warn: yellow, report.Fail: red}[check.Result]
	return row{string(check.Result), colour, check.Name, check.Message, check.Remedy}
}

func capabilityRow(name string, capability report.Capability) row {
	switch capability.State {
	case report.Available:
		return row{mark: "yes", colour: green, name: name, text: capability.Reason}
	case report.Unavailable:
		return row{mark: "no", colour: dim, name: name, text: capability.Reason}
	default:
		return row{mark: "?", colour: yellow, name: name, text: capability.Reason}
	}
}

func (p *Printer) table(findings []catalog.Finding, capabilities map[string]report.Capability) string {
	var checks, abilities []row
	for _, finding := range findings {
		checks = append(checks, checkRow(finding.Check))
	}
	for _, name := range slices.Sorted(maps.Keys(capabilities)) {
		abilities = append(abilities, capabilityRow(name, capabilities[name]))
	}
	nameWidth := 0
	for _, r := range slices.Concat(checks, abilities) {
		// One long name must not squeeze every message.
		if width := columns(r.name); width <= p.width/2 {
			nameWidth = max(nameWidth, width)
		}
	}
	var out strings.Builder
	for _, rows := range [][]row{checks, abilities} {
		for _, r := range rows {
			p.writeRow(&out, r, nameWidth)
		}
		if len(rows) > 0 {
			out.WriteString("\n")
		}
	}
	colour := green
	if len(catalog.RankedFailures(findings)) > 0 {
		colour = red
	}
	return out.String() + p.paint(colour, summary(findings)) + "\n"
}

const (
	markWidth    = len("pass  ")
	minTextWidth = 20
)

func (p *Printer) writeRow(out *strings.Builder, r row, nameWidth int) {
	indent := markWidth + nameWidth + 2
	newline := "\n" + strings.Repeat(" ", indent)
	out.WriteString(p.paint(r.colour, r.mark) + strings.Repeat(" ", max(markWidth-len(r.mark), 1)) + r.name)
	if gap := nameWidth - columns(r.name); gap >= 0 {
		out.WriteString(strings.Repeat(" ", gap+2))
	} else {
		out.WriteString(newline)
	}
	room := max(p.width-indent, minTextWidth)
	lines := wrap(r.text, room)
	for _, line := range wrap(r.remedy, room) {
		lines = append(lines, p.paint(dim, line))
	}
	out.WriteString(strings.Join(lines, newline) + "\n")
}

func (p *Printer) paint(colour, text string) string {
	if !p.colour {
		return text
	}
	return "\x1b[" + colour + "m" + text + "\x1b[0m"
}

func summary(findings []catalog.Finding) string {
	if failed := len(catalog.RankedFailures(findings)); failed > 0 {
		return fmt.Sprintf("not ready: %d of %s failed", failed, plural(len(findings), "check"))
	}
	text := "ready: " + plural(len(findings), "check") + " passed"
	if n := len(warnings(findings)); n > 0 {
		text += ", with " + plural(n, "warning")
	}
	return text
}

func warnings(findings []catalog.Finding) []catalog.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f catalog.Finding) bool { return f.Result != report.Warn })
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func wrap(text string, width int) (lines []string) {
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && columns(lines[last])+1+columns(word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

// columns is the width of text on a terminal. The scripts stand in for Unicode's
// width tables, which are not worth their size here.
func columns(text string) (n int) {
	for _, c := range text {
		switch {
		case unicode.Is(unicode.Mn, c):
		case unicode.In(c, unicode.Han, unicode.Hangul, unicode.Hiragana, unicode.Katakana):
			n += 2
		default:
			n++
		}
	}
	return n
}

func fitColumns(text string, width int) string {
	if columns(text) <= width {
		return text
	}
	used := 0
	for i, c := range text {
		used += columns(string(c))
		if used >= width {
			return text[:i] + "…"
		}
	}
	return text
}
