package redact

import (
	"strings"
	"unicode"
)

// A carrier is a secret's name, a separator and the secret, in any of the syntaxes that programs print.

// setting is the kind of text that is searched.
type setting int

const (
	// inName is for names, errors and arguments, where a colon or a space after "token" is usually prose.
	inName setting = iota
	inOutput
)

// lookAhead is how much of the text after a name decides whether a secret follows. The limit keeps the cost linear.
const lookAhead = 160

// separator matches what lies between a name and its value. Each group is one syntax.
var separator = pattern(`^(?:` +
	// The name is itself a value, as in {"name": "TOKEN", "value": "x"} and <add key="token" value="x"/>.
	`(?P<pair>\\*["']?,?\s+\\*["']?[Vv]alue\\*["']? *[:=] *|\\*["'],\\*["'][Vv]alue\\*["']:)` +
	// The name may end a string or an index, and a type may follow it, as in token: str = "x".
	`|(?P<assignment>(?:\\*["'])?\]? *(?:: *(?i:str|string) *=|=>|[:?]?=|%3[Dd]) *)` +
	`|(?P<member>\\*["'] *: *)` +
	`|(?P<colon> *: *)` +
	`|(?P<element>>)` +
	`|(?P<list>\\*["'], *)` +
	`|(?P<space> +)` +
	`)`)

var (
	// opening matches a quote with what may wrap it, as in b'x' and Some("x").
	opening = pattern(`^(?:[A-Za-z]+\(|[bru])?(\\*["'` + "`" + `])`)
	// scheme matches the part of an Authorization header that is no secret.
	scheme = pattern(`^(?i:basic|bearer|token|digest|negotiate) +`)
	// placeholder matches the start of a value that only stands for a secret, or counts something.
	placeholder = pattern(`^(?:\$\{|\$\(|\$[A-Z_]+\b|\{\{|<[A-Za-z _-]+>|\*{3}|\[masked\]|process\.env|os\.(?:environ|[Gg]etenv)|(?:self|this)\.|[\w.]+\(\)|\d{1,3}(?:$|[\s,;)}"']))`)
	// filePath needs a first folder in lower case, since one secret in 64 starts with a slash.
	filePath = pattern(`^(?:(?:~|\.\.?)/|/[a-z._-]{2,}/)`)
	// blockHeader matches YAML's sign that the value is on the lines below.
	blockHeader = pattern(`^[|>][+-]?(?:\n|$)`)
)

// ordinaryValues are the words that follow a secret's name in code and in error messages.
var ordinaryValues = wordSet(`true false null nil none undefined yes no on off str string bool boolean
	a an the is was has must needs requires takes to of or and in for with from not cannot could failed unable
	flag option header token tokens auth authentication required missing expired invalid empty unset set denied
	unauthorized unexpected unknown permission open read error ok`)

// findCarriers calls found with the place of each value that follows a secret's name.
func findCarriers(text string, where setting, found func(start, end int)) {
	for at := 0; at < len(text); {
		start := at
		for at < len(text) && isNameByte(text[at]) {
			at++
		}
		if at == start {
			at++
			// In a JSON string, the n of a line break is no part of the next name.
			if strings.HasPrefix(text[start:], `\n`) {
				at++
			}
			continue
		}
		if from, to := secretAfter(text, start, at, where); from < to {
			found(from, to)
			at = to
		}
	}
}

func isNameByte(c byte) bool { return isLower(c) || isUpper(c) || isDigit(c) || c == '_' || c == '-' }

// secretAfter returns the place of the secret that the name text[start:end] carries. It is empty if there is none.
func secretAfter(text string, start, end int, where setting) (from, to int) {
	c := carrier{text: text, start: start, name: text[start:end]}
	c.kind = kindOf(c.name)
	if c.kind == ordinaryName && !c.isBearer() {
		return 0, 0
	}
	match := separator().FindStringSubmatch(c.ahead(end))
	for group := 1; group < len(match); group++ {
		if match[group] != "" {
			c.syntax, c.separator = separator().SubexpNames()[group], match[group]
		}
	}
	from = end + len(c.separator)
	if match := opening().FindStringSubmatch(c.ahead(from)); match != nil {
		from, c.quote = from+len(match[0]), match[1]
	} else if c.kind == headerName {
		from += len(scheme().FindString(c.ahead(from)))
	}
	if !c.holdsSecret(c.ahead(from), where) {
		return 0, 0
	}
	return c.extent(from)
}

// carrier is a name at start in text, with what follows it.
type carrier struct {
	text  string
	start int
	name  string
	kind  nameKind
	// syntax is the group of the separator pattern that matched, and quote is what opened the value, if anything.
	syntax, separator, quote string
}

func (c carrier) ahead(from int) string { return c.text[from:min(from+lookAhead, len(c.text))] }
func (c carrier) behind() string        { return c.text[max(0, c.start-lookAhead):c.start] }
func (c carrier) isFlag() bool          { return strings.HasPrefix(c.name, "-") }
func (c carrier) isBearer() bool        { return strings.EqualFold(c.name, "bearer") }

// holdsSecret judges by the start of the value.
func (c carrier) holdsSecret(value string, where setting) bool {
	word := value
	if end := strings.IndexAny(value, " \n\"'`\\"); end >= 0 {
		word = value[:end]
	}
	if c.syntax == "" || placeholder().MatchString(value) || filePath().MatchString(value) {
		return false
	}
	if c.quote == "" && (ordinaryValues[strings.ToLower(strings.TrimRight(word, ".,;:)]}"))] || strings.IndexAny(value, "{=:") == 0) {
		return false
	}
	if c.isBearer() {
		return c.syntax == "space"
	}
	// A name in capitals, such as STRIPE_KEY, is a variable's, and is judged as it would be in the environment.
	isVariable := strings.Contains(c.name, "_") && c.name == strings.ToUpper(c.name)
	if c.kind == doubtfulName && !isVariable {
		return looksRandom(word) && (c.syntax != "space" && c.syntax != "list" || c.isFlag())
	}
	switch c.syntax {
	case "colon":
		// These are "/etc/passwd: Permission denied", and a line of a test's results.
		if strings.HasSuffix(c.behind(), "/") || c.name == "PASS" {
			return false
		}
		return where == inOutput || c.kind == headerName || c.quote != "" || looksRandom(word)
	case "element":
		return !strings.HasSuffix(c.behind(), "/") && strings.Contains(c.behind(), "<") && strings.IndexAny(value, " <") != 0
	case "space", "list":
		if c.isFlag() {
			return !strings.HasPrefix(value, "-")
		}
		// Kubernetes follows the word "secret" with the name of one.
		return where == inOutput && !strings.HasPrefix(strings.ToLower(c.name), "secret") && looksRandom(word)
	default:
		return true
	}
}

// looksRandom reports whether a word has both letters and digits, and is too long for a name such as "sha256".
func looksRandom(word string) bool {
	return len(word) > len("sha256") && strings.ContainsFunc(word, unicode.IsDigit) && strings.ContainsFunc(word, unicode.IsLetter) &&
		!strings.ContainsAny(word, "(:")
}

// extent returns the place of the value that starts at from.
func (c carrier) extent(from int) (start, end int) {
	rest := c.text[from:]
	lead := c.behind()[strings.LastIndexByte(c.behind(), '\n')+1:]
	switch {
	case c.quote != "":
		return from, from + lengthUntil(rest, c.quote)
	case c.syntax == "element":
		return from, from + lengthUntil(rest, "</")
	case strings.HasPrefix(rest, "["):
		return from + 1, from + lengthUntil(rest, "]")
	case c.syntax == "colon" && blockHeader().MatchString(c.ahead(from)):
		return from + 1, from + blockLength(rest, len(lead))
	case c.kind == headerName && c.syntax != "space" && (strings.HasSuffix(lead, `'`) || strings.HasSuffix(lead, `"`)):
		// The whole header is in quotes, as after curl's -H.
		return from, from + lengthUntil(rest, lead[len(strings.TrimRight(lead[:len(lead)-1], `\`)):])
	case c.kind == headerName && c.syntax != "space",
		// In YAML and INI files, a value may have spaces and no quotes.
		strings.Trim(lead, " -") == "" && c.syntax != "space" && strings.HasSuffix(c.separator, " "):
		return from, from + lengthUntil(rest, "\n")
	default:
		return from, from + wordLength(rest)
	}
}

// lengthUntil returns the length of s up to a closer that no backslash escapes, or else up to the end of the line.
func lengthUntil(s, closer string) int {
	for i := 0; i < len(s); i++ {
		if s[i] == '\n' || strings.HasPrefix(s[i:], closer) {
			return i
		}
		if s[i] == '\\' && !strings.HasPrefix(s[i+1:], "\n") {
			i++
		}
	}
	return len(s)
}

// wordLength returns the length of s up to white space, or up to the end of the JSON string that it is in.
func wordLength(s string) int {
	for i := range len(s) {
		if s[i] == ' ' || s[i] == '\n' || s[i] == '"' && (i+1 == len(s) || strings.IndexByte(",}] \n", s[i+1]) >= 0) {
			return i
		}
	}
	return len(s)
}

// blockLength returns the length of s's first line, and of the lines after it that have more than that indent.
func blockLength(s string, indent int) (length int) {
	for line := range strings.Lines(s) {
		if length > 0 && line != "\n" && len(line)-len(strings.TrimLeft(line, " ")) <= indent {
			break
		}
		length += len(line)
	}
	return length
}
