// Package redact masks secrets in the few names that reports carry, and in post-mortems. For
// reports it is the second line of defence: the first is that they hold no free text at all.
package redact

import (
	"encoding/base64"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// Mask stands where a secret was.
const Mask = "[masked]"

// minSecretBytes keeps values such as "true" or "1" from being masked everywhere.
const minSecretBytes = 8

var escapes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[@-_])`)
})

// shapes match a secret, or its carrier. The first group, the part before the secret, is kept.
// mayHoldShape must be true of whatever they match.
var shapes = sync.OnceValue(func() []*regexp.Regexp {
	return []*regexp.Regexp{
		regexp.MustCompile(`()-----BEGIN [A-Z ]+-----.*`),
		regexp.MustCompile(`(://)[^/\s]+@`),
		regexp.MustCompile(`(://[^\s?#]*[?#])\S+`),
		regexp.MustCompile(`(?i)(\bbearer |authorization: *\w+ |--(?:password|token|secret|api-key)[ =]|(?:token|secret|password|key)=)\S+`),
		// No upper bound on length: GitHub's installation tokens run to 520 characters.
		regexp.MustCompile(`(^|[^A-Za-z0-9])(?:gh[pousr]_|github_pat_|sk-|lin_api_|lin_oauth_|xox[a-z]-|xapp-|dtn_|AGE-SECRET-KEY-|eyJ)[\w.-]{16,}`),
		regexp.MustCompile(`(^|[^A-Za-z0-9])A[KS]IA[A-Z0-9]{16,}`),
		regexp.MustCompile(`()[A-Za-z0-9+]{40,}={0,2}`),
	}
})

// known holds the values of secret variables, and their encodings, longest first.
var known = sync.OnceValue(func() []string { return secretForms(os.Environ()) })

// Text returns s on one line, without control characters or anything that looks
// like a secret or is the value of a secret variable.
func Text(s string) string { return mask(s, known()) }

func mask(s string, secrets []string) string {
	if s = printable(s); len(s) < minSecretBytes {
		return s
	}
	for _, secret := range secrets {
		s = strings.ReplaceAll(s, secret, Mask)
	}
	if !mayHoldShape(s) {
		return s
	}
	return maskShapes(s, shapes())
}

// mayHoldShape is false for plain words, which none of shapes can match. It spares most lines of
// the log the cost of the patterns, among them the one between a death and its report.
func mayHoldShape(s string) bool {
	const shortestToken = 16
	for word := range strings.SplitSeq(s, " ") {
		if len(word) >= shortestToken {
			return true
		}
	}
	s = strings.ToLower(s)
	return slices.ContainsFunc([]string{"--", "://", "=", "bearer ", "authorization:"}, func(sign string) bool { return strings.Contains(s, sign) })
}

func maskShapes(s string, shapes []*regexp.Regexp) string {
	for _, shape := range shapes {
		s = shape.ReplaceAllString(s, "${1}"+Mask)
	}
	return s
}

// printable leaves out terminal escapes and control characters, which could hide a secret from the patterns.
func printable(s string) string {
	if strings.Contains(s, "\x1b") {
		s = escapes().ReplaceAllString(s, "")
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.In(r, unicode.Cf, unicode.Zl, unicode.Zp) {
			return -1
		}
		return r
	}, s)
}

// SecretName reports whether a variable or a config key of that name likely holds a secret.
func SecretName(name string) bool {
	name = strings.ToLower(name)
	return strings.HasSuffix(name, "key") || strings.HasSuffix(name, "_pass") ||
		slices.ContainsFunc([]string{"token", "secret", "password", "passwd", "credential", "cookie", "authorization", "auth_state"},
			func(word string) bool { return strings.Contains(name, word) })
}

func secretForms(environ []string) []string {
	var forms []string
	for _, variable := range environ {
		if name, value, _ := strings.Cut(variable, "="); SecretName(name) {
			forms = append(forms, formsOf(value)...)
		}
	}
	return longestFirst(forms)
}

// formsOf returns a secret and its encodings, or nothing for a value too short to be one.
func formsOf(secret string) []string {
	if len(secret) < minSecretBytes {
		return nil
	}
	forms := []string{secret, url.QueryEscape(secret)}
	// Inside a longer text, a value's base64 depends on where it starts.
	for offset := range 3 {
		whole := secret[offset:]
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(whole[:len(whole)/3*3])))
	}
	return forms
}

func longestFirst(forms []string) []string {
	slices.SortFunc(forms, func(a, b string) int { return len(b) - len(a) })
	return forms
}
