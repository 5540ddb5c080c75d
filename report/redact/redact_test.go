package redact

import (
	"encoding/base64"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode"
)

func TestSecretsAreMasked(t *testing.T) {
	const value = "plain/hunter2-value"
	known := secretForms([]string{"MY_API_KEY=" + value})
	for _, text := range []string{
		"file " + value, "file plain/hun\x1b[31mter2-value", "file plain/hun\u200bter2-value", "plain%2Fhunter2-value",
		"https://user:hunter2@host/a", "https://host/a?sig=hunter2", "Bearer hunter2", "--password hunter2", "x_token=hunter2",
		"ghp_" + strings.Repeat("hunter2", 80), "sk-ant-hunter2hunter2hunter2",
	} {
		if got := mask(text, known); strings.Contains(got, "ter2") || !strings.Contains(got, Mask) {
			t.Errorf("%q is left as %q", text, got)
		}
	}
	for _, lead := range []string{"", "a", "ab"} {
		if got := mask(base64.StdEncoding.EncodeToString([]byte(lead+value)), known); !strings.Contains(got, Mask) {
			t.Errorf("base64 after %q is left as %q", lead, got)
		}
	}
}

func TestOrdinaryNamesAreLeft(t *testing.T) {
	for _, name := range []string{"repo acme/task-runner-service-alpha", "anthropic/claude-sonnet-4-5", "env GITHUB_TOKEN", "file docs/日本語.md"} {
		if got := mask(name, nil); got != name {
			t.Errorf("%q becomes %q", name, got)
		}
	}
}

func TestPassingOverPlainWordsMissesNoSecret(t *testing.T) {
	pieces := []string{
		" ", " ", " ", "a", "-", ":", "/", "@", "?", "=", "://", "-----BEGIN A-----", "BeArEr ", "Authorization:", "--token", "key",
		"eyJ", "sk-", "AKIA", "ABCDEFGH", "0123456789ABCDEF",
	}
	random, matched, passedOver := rand.New(rand.NewPCG(1, 2)), map[int]bool{}, 0
	for range 20_000 {
		var text string
		for range 1 + random.IntN(6) {
			text += pieces[random.IntN(len(pieces))]
		}
		if !mayHoldShape(text) {
			passedOver++
		}
		for i, shape := range shapes() {
			if shape.MatchString(text) {
				if matched[i] = true; !mayHoldShape(text) {
					t.Fatalf("%q is passed over, and matches %s", text, shape)
				}
			}
		}
	}
	if len(matched) < len(shapes()) || passedOver < 1000 {
		t.Errorf("%d of %d shapes were met, and %d texts passed over; add pieces for a new shape", len(matched), len(shapes()), passedOver)
	}
}

func FuzzMask(f *testing.F) {
	f.Add("a\x1b]0;title\x07", "\r\nb")
	known := secretForms([]string{"TOKEN=hunter2-value"})
	f.Fuzz(func(t *testing.T, before, after string) {
		if got := mask(before+"hunter2-value"+after, known); strings.Contains(got, "hunter2-value") || strings.ContainsFunc(got, unicode.IsControl) {
			t.Errorf("left as %q", got)
		}
	})
}

func TestOutputIsMaskedLineByLine(t *testing.T) {
	const value = "0000hunter2-hunter2-1111hunter2-hunter2"
	body := strings.Repeat("hunter2/", 8)
	for _, text := range []string{
		value[5:] + " was cut", value[:20] + "\n" + value[20:], `{"apiKey": "hunter2 hunter2"}`, `"{\"token\":\"hunter2\"}"`, "  password: hunter2", "x-api-key: hunter2",
		"-----BEGIN PRIVATE KEY-----\n" + body + "\nhunter2=\n-----END PRIVATE KEY-----", body + "\r\nhunter2=\r\n-----END PRIVATE KEY-----",
		"https://hooks.slack.com/services/T0/B0/hunter2", "AGE-SECRET-KEY-1hunter2hunter2hunter2", "Authorization: Basic hunter2",
	} {
		if got := maskLines("first\n"+text+"\nthe last", formsOf(value)); strings.Contains(got, "ter2") || !strings.HasPrefix(got, "first\n") || !strings.HasSuffix(got, "\nthe last") {
			t.Errorf("%q is left as %q", text, got)
		}
	}
	const trace = "SyntaxError: Unexpected token '}'\n    at load (/home/agent/.config/app/index.js:12:5)\n\nNode.js v24.1.0"
	if got := maskLines(trace, formsOf("/home/agent/.config/key.json")); got != trace {
		t.Errorf("a stack trace becomes %q", got)
	}
}

func FuzzMaskLines(f *testing.F) {
	f.Add("-----BEGIN X-----\r", "\xff\x00\t")
	f.Fuzz(func(t *testing.T, before, after string) {
		got := maskLines(before+"hunter2-value"+after, formsOf("the-hunter2-value-whole"))
		if strings.Contains(got, "hunter2-value") || strings.ContainsFunc(got, func(r rune) bool { return unicode.IsControl(r) && r != '\n' }) {
			t.Errorf("left as %q", got)
		}
	})
}
