package redact

import (
	"slices"
	"strings"
)

// nameKind is what a name says about its value.
type nameKind int

const (
	ordinaryName nameKind = iota
	// doubtfulName, such as "key", has a secret only if the value looks random.
	doubtfulName
	secretName
	// headerName has a secret that runs to the end of the line, as a list of cookies does.
	headerName
)

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

var (
	// secretEndings are the words for a secret that may be joined to another, as in PGPASSWORD.
	secretEndings = strings.Fields("password passwords passwd passphrase passcode secret secrets token credential credentials pwd")
	// ambiguousEndings have ordinary meanings too. The word before them often tells which is meant.
	ambiguousEndings = strings.Fields("key keys tokens pass")
	secretQualifiers = wordSet(`api secret access private master auth bearer refresh signing encryption license account
		client app ssh deploy subscription admin root user db smtp`)
	// The "mon" of "monkey" and the "by" of "bypass" are among these.
	ordinaryQualifiers = wordSet(`public pub primary foreign cache sort partition idempotency duplicate unknown routing row object
		config host hot max min num total input output prompt completion cached thinking first second
		mon don tur hoc joc whis val by com ask sur encom tres over under`)
	// A name that ends in one of descriptions holds a fact about a secret, as TOKEN_FILE does.
	descriptions = wordSet(`file files path dir directory url uri endpoint host port sock socket name names type kind format
		mode method provider source store helper command cmd env var prefix field scope scopes region version arn ref
		count limit length size usage budget rate ttl timeout expiry expires expiration lifetime at ms seconds
		enabled disabled required policy stdin fd through error exception warning`)
	// A name that starts with one of switches turns something on or off, as --no-password does.
	switches = wordSet("no use has is require skip ask allow enable disable")
)

// SecretName reports whether a variable or a config key of that name likely holds a secret.
func SecretName(name string) bool { return kindOf(name) != ordinaryName }

func kindOf(name string) nameKind {
	words := splitWords(name)
	if len(words) == 0 || switches[words[0]] || name == "PWD" || name == "OLDPWD" {
		return ordinaryName
	}
	last := len(words) - 1
	if words[last] == "url" && slices.Contains(words, "webhook") {
		return secretName
	}
	if descriptions[words[last]] {
		return ordinaryName
	}
	kind, previous := ordinaryName, ""
	for i, word := range words {
		found := kindOfWord(previous, word)
		if i < last {
			// In GITHUB_TOKEN_PROD the last word may be anything.
			found = min(found, doubtfulName)
		}
		kind, previous = max(kind, found), word
	}
	return kind
}

func kindOfWord(previous, word string) nameKind {
	switch word {
	case "cookie", "cookies", "authorization":
		return headerName
	case "pw", "creds", "dsn":
		return secretName
	case "auth", "pat", "jwt":
		if previous == "" {
			return doubtfulName
		}
		return secretName
	}
	if slices.ContainsFunc(secretEndings, func(ending string) bool { return strings.HasSuffix(word, ending) }) {
		return secretName
	}
	for _, ending := range ambiguousEndings {
		qualifier, found := strings.CutSuffix(word, ending)
		if qualifier == "" {
			qualifier = previous
		}
		switch {
		case !found:
		case ordinaryQualifiers[qualifier]:
			return ordinaryName
		case secretQualifiers[qualifier], word == "pass":
			return secretName
		default:
			return doubtfulName
		}
	}
	return ordinaryName
}

// splitWords returns the words of a name in lower case, without digits: "api" and "key" for apiKey, APIKey or API_KEY_2.
func splitWords(name string) []string {
	var spaced strings.Builder
	for i := range len(name) {
		c := name[i]
		if !isUpper(c) && !isLower(c) {
			c = ' '
		} else if isUpper(c) && i > 0 && (isLower(name[i-1]) || i+1 < len(name) && isLower(name[i+1])) {
			spaced.WriteByte(' ')
		}
		spaced.WriteByte(c)
	}
	return strings.Fields(strings.ToLower(spaced.String()))
}

func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }
func isLower(c byte) bool { return 'a' <= c && c <= 'z' }
func isDigit(c byte) bool { return '0' <= c && c <= '9' }
