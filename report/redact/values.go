package redact

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
)

const (
	// minSecretBytes keeps values such as "true" or "1" from being masked everywhere.
	minSecretBytes = 8
	// pieceBytes is how much of a secret is masked by itself, as when the end of a line cuts one.
	pieceBytes = 12
)

// secret is a known value.
type secret struct {
	// forms are the value and its encodings.
	forms []string
	// wholeOnly is set for a URL, whose pieces are in ordinary text too.
	wholeOnly bool
}

// processSecrets are those of this process. The command line of `clawguest run` includes the agent's.
var processSecrets = sync.OnceValue(func() []secret {
	return newSecrets(slices.Concat(secretsInEnvironment(os.Environ()), secretsInArguments(os.Args)))
})

func secretsInEnvironment(environ []string) (values []string) {
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		if SecretName(name) {
			values = append(values, value)
		}
		values = append(values, secretsWithin(value)...)
	}
	return values
}

func secretsInArguments(arguments []string) (values []string) {
	for i, argument := range arguments {
		values = append(values, secretsWithin(argument)...)
		flag, value, joined := strings.Cut(argument, "=")
		if !joined && i+1 < len(arguments) && !strings.HasPrefix(arguments[i+1], "-") {
			value = arguments[i+1]
		}
		if !strings.HasPrefix(flag, "-") || strings.Contains(flag, " ") {
			continue
		}
		if kind := kindOf(flag); kind >= secretName || kind == doubtfulName && looksRandom(value) {
			values = append(values, value)
		}
	}
	return values
}

var urlLogin = pattern(`://([^/\s:@]*):([^/\s]+)@`)

// secretsWithin returns the secrets inside a value, such as a script, a header or the address of a database.
func secretsWithin(text string) (values []string) {
	findCarriers(text, inName, func(start, end int) { values = append(values, text[start:end]) })
	for _, login := range urlLogin().FindAllStringSubmatch(text, -1) {
		// A password that repeats the user's name, as postgres:postgres does, is an ordinary word.
		if user, password := login[1], login[2]; password != user {
			decoded, _ := url.PathUnescape(password)
			values = append(values, password, decoded)
		}
	}
	return values
}

// newSecrets leaves out a value that is too short to be a secret, or is the path of a file that holds one.
func newSecrets(values []string) (secrets []secret) {
	for _, value := range slices.Compact(slices.Sorted(slices.Values(values))) {
		value = strings.TrimSpace(value)
		if len(value) >= minSecretBytes && !filePath().MatchString(value) {
			secrets = append(secrets, secret{formsOf(value), strings.Contains(value, "://")})
		}
	}
	return secrets
}

func formsOf(value string) []string {
	quoted, _ := json.Marshal(value) // A string always encodes.
	forms := []string{value, url.QueryEscape(value), url.PathEscape(value), string(quoted[1 : len(quoted)-1])}
	if visible := printable(value); len(visible) >= minSecretBytes {
		forms = append(forms, visible)
	}
	// Inside a longer text, a value's base64 depends on where it starts.
	for offset := range 3 {
		rest := value[offset:]
		if whole := len(rest) / 3 * 3; whole > 3 {
			forms = append(forms, base64.StdEncoding.EncodeToString([]byte(rest[:whole])))
		}
	}
	slices.Sort(forms)
	return slices.Compact(forms)
}

// markValues marks each whole secret.
func markValues(text markedText, secrets []secret) {
	for _, s := range secrets {
		for _, form := range s.forms {
			for at := 0; ; {
				offset := strings.Index(text.text[at:], form)
				if offset < 0 {
					break
				}
				text.mark(at+offset, at+offset+len(form))
				at += offset + len(form)
			}
		}
	}
}

// markPieces marks each run of pieceBytes that is also in a secret. It indexes the text,
// which callers keep short, so that a huge secret costs one pass and no memory.
func markPieces(text markedText, secrets []secret) {
	places := map[string][]int{}
	for i := 0; i+pieceBytes <= len(text.text); i++ {
		piece := text.text[i : i+pieceBytes]
		places[piece] = append(places[piece], i)
	}
	for _, s := range secrets {
		if s.wholeOnly {
			continue
		}
		for _, form := range s.forms {
			for i := 0; i+pieceBytes <= len(form); i++ {
				piece := form[i : i+pieceBytes]
				for _, place := range places[piece] {
					text.mark(place, place+pieceBytes)
				}
				delete(places, piece)
			}
		}
	}
}
