package redact

import (
	"regexp"
	"strings"
	"sync"
	"unicode"
)

// shape is a pattern whose first group is a secret.
type shape struct {
	pattern *regexp.Regexp
	// unless, if set, reports whether a match is an ordinary word after all.
	unless func(match string) bool
}

// tokenStart matches what may come before a token: anything but a letter or a digit, or the escape of such a character.
const tokenStart = `(?:^|[^A-Za-z0-9]|\\[nrt]|%[0-9A-Fa-f]{2})`

// arguments matches the fewest arguments of one command that let the rest match.
const arguments = `(?: [^;|&\n]*?)??`

// shapes have no upper bound on length, because tokens grow: GitHub's now run to 520 characters.
var shapes = sync.OnceValue(func() []shape {
	return []shape{
		{pattern: regexp.MustCompile(`(-----BEGIN [A-Z0-9 ]+-----.*)`)},
		{pattern: regexp.MustCompile(`://([^/\s"]+)@`)},
		// A password with a slash in it is told from a port by its not being a number.
		{pattern: regexp.MustCompile(`://([^/\s:@"\[]+:\d*[^\s@/\d"][^\s@"]*)@`)},
		{pattern: regexp.MustCompile(`://[^\s?#"]*[?#]([^\s"]+)`)},
		{pattern: regexp.MustCompile(tokenStart + `((?:` +
			`(?:gh[pousr]_|github_pat_|gl(?:pat|rt|dt|ptt|cbt|oas)-|sk-(?:ant|proj|svcacct|admin|or)-|[sr]k_(?:live|test)_|whsec_|` +
			`lin_api_|lin_oauth_|xox[a-z]-|xapp-|dtn_|AIza|ya29\.|GOCSPX-|pypi-Ag|dckr_pat_|do[opr]_v1_|hv[sb]\.|tskey-|nvapi-|` +
			`sntry[su]_|glsa_|ATATT|AGE-SECRET-KEY-|cgf1_|eyJ)[\w.-]{16,}|` +
			// These also start ordinary names, such as hf_hub_download and npm_config_registry.
			`(?:hf_|npm_|gsk_|r8_|sbp_|ntn_|shp(?:at|ss|ca)_|pplx-|xai-)[A-Za-z0-9]{16,}|` +
			`SG\.[\w-]{16,}\.[\w-]{16,}|A[KS]IA[A-Z0-9]{16,}))`)},
		{regexp.MustCompile(tokenStart + `(sk-[\w.-]{16,})`), isHyphenatedName},
		{regexp.MustCompile(`([A-Za-z0-9+]{40,}={0,2})`), isIdentifier},
	}
})

// outputShapes would spoil too many names, and so are kept for a program's output.
var outputShapes = sync.OnceValue(func() []shape {
	return []shape{
		{pattern: regexp.MustCompile(`(?:hooks\.slack\.com|discord(?:app)?\.com/api/webhooks)/([^\s"]+)`)},
		{pattern: regexp.MustCompile(`api\.telegram\.org/bot([^\s/"]+)`)},
		{pattern: regexp.MustCompile(`\bcurl` + arguments + ` (?:-u|--user|--proxy-user)[ =]?['"]?([^\s:]*:[^\s'"]+)`)},
		{pattern: regexp.MustCompile(`\bcurl` + arguments + ` -b ['"]([^'"\n]+)`)},
		{pattern: regexp.MustCompile(`\b(?:mysql|mysqldump|mariadb)` + arguments + ` -p(\S+)`)},
		{pattern: regexp.MustCompile(`\b(?:sshpass|docker login` + arguments + `) -p ?(\S+)`)},
		{pattern: regexp.MustCompile(`(?:IDENTIFIED BY|PASSWORD) '([^'\n]+)`)},
		// These are a line of .netrc, and the address of a database for Go's MySQL driver.
		{pattern: regexp.MustCompile(`\bmachine \S+ +login \S+ +password (\S+)`)},
		{pattern: regexp.MustCompile(`\w:([^\s:]+)@(?:tcp|unix)\(`)},
		// This is a line of a PEM block whose first line has been cut off.
		{regexp.MustCompile(`(?m)^ *([A-Za-z0-9+/]{40,}={0,2}) *$`), func(line string) bool { return filePath().MatchString(line) || isIdentifier(line) }},
		// Base64, such as an AWS secret key, has far more capitals than a path.
		{regexp.MustCompile(`([A-Za-z0-9+/]{40,}={0,2})`), func(run string) bool { return capitals(run) < len(run)/4 || isIdentifier(run) }},
	}
})

func markShapes(text markedText, shapes []shape) {
	for _, s := range shapes {
		for _, match := range s.pattern.FindAllStringSubmatchIndex(text.text, -1) {
			if start, end := match[2], match[3]; s.unless == nil || !s.unless(text.text[start:end]) {
				text.mark(start, end)
			}
		}
	}
}

var hyphenatedName = pattern(`^[a-z]+(?:[-_.][a-z]{1,15})+$`)

// isHyphenatedName is true of sk-learn-pipeline-examples.
func isHyphenatedName(s string) bool { return hyphenatedName().MatchString(s) }

// isIdentifier reports whether s is words in camel case, such as the name of a Java class.
func isIdentifier(s string) bool {
	return !strings.ContainsAny(s, "0123456789+=") && capitals(s) >= 3 && capitals(s) <= len(s)/4
}

func capitals(s string) (count int) {
	for _, r := range s {
		if unicode.IsUpper(r) {
			count++
		}
	}
	return count
}

// markPEMBodies marks the lines inside a PEM block. lines are those of the text.
func markPEMBodies(text markedText, lines []string) {
	start, inBlock := 0, false
	for i, line := range lines {
		// A block that never ends stops at the first line with words in it.
		isBody := !strings.ContainsAny(strings.TrimSpace(line), " -")
		beforeEnd := i+1 < len(lines) && strings.Contains(lines[i+1], "-----END ")
		if isBody && (inBlock || beforeEnd) {
			text.mark(start, start+len(line))
		} else {
			inBlock = strings.Contains(line, "-----BEGIN ") && !strings.Contains(line, "-----END ")
		}
		start += len(line) + 1
	}
}
