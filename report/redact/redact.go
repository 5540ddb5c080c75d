// Package redact masks secrets in the few names that reports carry, and in post-mortems. For
// reports it is the second line of defence: the first is that they hold no free text at all.
//
// A secret is found by its value, by the name that carries it, or by its shape. Each search reads
// the original text, so that one mask never hides the evidence for another.
package redact

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// Mask stands where a secret was.
const Mask = "[masked]"

// Text returns s on one line, without control characters or anything that looks like a
// secret or is one of those in this process's environment and command line.
func Text(s string) string { return maskText(s, processSecrets()) }

// Lines is [Text] for a program's output: it keeps the lines and their indentation. It also masks the
// secrets in extra, the pieces of any known secret, and the shapes that would spoil too many names.
func Lines(text string, extra []string) string {
	return maskLines(text, slices.Concat(processSecrets(), newSecrets(extra)))
}

func maskText(s string, secrets []secret) string {
	text := newMarkedText(printable(s))
	markValues(text, secrets)
	findCarriers(text.text, inName, text.mark)
	markShapes(text, shapes())
	return text.masked()
}

func maskLines(s string, secrets []secret) string {
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\t", "    ").Replace(s), "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	text := newMarkedText(strings.Join(lines, "\n"))
	markValues(text, secrets)
	markPieces(text, secrets)
	findCarriers(text.text, inOutput, text.mark)
	markShapes(text, shapes())
	markShapes(text, outputShapes())
	markPEMBodies(text, lines)
	return text.masked()
}

// markedText is a text, and for each of its bytes whether it is part of a secret.
type markedText struct {
	text   string
	secret []bool
}

func newMarkedText(text string) markedText { return markedText{text, make([]bool, len(text))} }

func (m markedText) mark(start, end int) {
	for i := start; i < end; i++ {
		m.secret[i] = m.text[i] != '\n'
	}
}

// masked returns the text with one mask for each run of marked bytes.
func (m markedText) masked() string {
	var out strings.Builder
	for i, secret := range m.secret {
		if !secret {
			out.WriteByte(m.text[i])
		} else if i == 0 || !m.secret[i-1] {
			out.WriteString(Mask)
		}
	}
	// A mask may have cut a character in two.
	return strings.ToValidUTF8(out.String(), "")
}

// pattern compiles an expression at its first use, which most commands never reach.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

var terminalEscape = pattern(`\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[@-_])`)

// printable leaves out terminal escapes and control characters, which could hide a secret from the searches.
func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.In(r, unicode.Cf, unicode.Zl, unicode.Zp) {
			return -1
		}
		return r
	}, terminalEscape().ReplaceAllString(s, ""))
}
