package settings

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/kballard/go-shellquote"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/redact"
)

// quoted redacts and quotes a bad value for an error, since it may be a misplaced secret.
func quoted(value string) string { return strconv.Quote(redact.Text(value)) }

func text(value string) (string, error) {
	if strings.TrimSpace(value) == "" {
		return "", errors.New("the value is empty; give one, or leave the setting out")
	}
	if strings.ContainsFunc(value, unicode.IsControl) {
		return "", errors.New("the value holds a line break or a control character; write it on one line")
	}
	return value, nil
}

func boolean(value string) (bool, error) {
	switch strings.ToLower(value) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%s is neither true nor false; write one of those", quoted(value))
}

func choice(choices ...string) func(string) (string, error) {
	return func(value string) (string, error) {
		if !slices.Contains(choices, value) {
			return "", fmt.Errorf("%s is not a choice; write %s", quoted(value), strings.Join(choices, " or "))
		}
		return value, nil
	}
}

func count(value string) (int, error) {
	n, err := strconv.Atoi(value)
	if err != nil || n < 0 {
		return 0, fmt.Errorf("%s is not a count; write a whole number, such as 5", quoted(value))
	}
	return n, nil
}

func duration(value string) (time.Duration, error) {
	d, err := time.ParseDuration(value)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%s is not a duration; write a number and a unit, such as 500ms, 30s or 5m", quoted(value))
	}
	return d, nil
}

func positiveDuration(value string) (time.Duration, error) {
	d, err := duration(value)
	if err == nil && d == 0 {
		err = errors.New("the duration is zero; write a longer one, such as 30s")
	}
	return d, err
}

func wholeSeconds(value string) (time.Duration, error) {
	d, err := positiveDuration(value)
	if err == nil && d%time.Second != 0 {
		err = fmt.Errorf("OpenClaw counts this in whole seconds, which %s is not; write a value such as 90s", quoted(value))
	}
	if err == nil && d > 24*time.Hour {
		err = fmt.Errorf("%s is more than a day; write a value such as 90s", quoted(value))
	}
	return d, err
}

func size(value string) (int64, error) {
	digits := strings.TrimRightFunc(value, unicode.IsLetter)
	unit := map[string]float64{
		"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9,
		"k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30,
	}[strings.ToLower(value[len(digits):])]
	number, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	const least = 64 << 10
	if bytes := number * unit; err == nil && bytes >= least && bytes < math.MaxInt64 {
		return int64(bytes), nil
	}
	return 0, fmt.Errorf("%s is not a size of 64KiB or more; write one such as 64MiB", quoted(value))
}

// madeOf reports whether value has only ASCII letters, digits and the given punctuation.
func madeOf(value, punctuation string) bool {
	return value != "" && !strings.ContainsFunc(value, func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(punctuation, r)
	})
}

func guestID(value string) (string, error) {
	if !madeOf(value, "._-:@~") || len(value) > 128 || strings.HasPrefix(value, "~") {
		return "", fmt.Errorf("%s cannot be an id; use up to 128 letters, digits, dots, dashes and underscores", quoted(value))
	}
	return value, nil
}

// commitLabel matches a label that names a git commit, which the redactor would take for a token.
var commitLabel = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)^[^=]*(commit|sha|rev)[^=]*=[0-9a-f]{40}$`) })

// addLabel takes one KEY=VALUE. Labels leave the sandbox, so secrets in them are masked, as in other names.
func addLabel(s *Settings, pair string) error {
	added, err := report.ParseLabels([]string{pair})
	if err == nil && !commitLabel().MatchString(pair) {
		added, err = report.ParseLabels([]string{redact.Text(pair)})
	}
	if err != nil {
		return errors.New(redact.Text(err.Error()))
	}
	for key, value := range s.Labels {
		if other, twice := added[key]; twice && other != value {
			return fmt.Errorf("the label %s is given twice; keep one", key)
		}
		added[key] = value
	}
	s.Labels = added
	return report.CheckLabels(added)
}

func variableName(value string) (string, error) {
	// What is not a name may be the variable's value, so it is not shown.
	if !madeOf(value, "_") {
		return "", errors.New("that is not a variable's name; give the name alone, such as GITHUB_TOKEN, with no $ or value")
	}
	return value, nil
}

func modelName(value string) (string, error) {
	if !madeOf(value, "._-/:@+~") || strings.Trim(value, "/") != value {
		return "", fmt.Errorf("%s is not a model; write one provider/model, such as anthropic/claude-sonnet-4-5", quoted(value))
	}
	return value, nil
}

func processName(value string) (string, error) {
	switch {
	case value == report.Agent:
		return "", errors.New(`the name "agent" is taken; choose another`)
	case !madeOf(value, "._-+@:") || len(value) > 64:
		return "", errors.New("a process's name has up to 64 letters, digits, dots, dashes and underscores, such as claw-bridge")
	}
	return value, nil
}

// sidecar parses NAME=COMMAND. Its errors never show the command, whose arguments may be secret.
func sidecar(value string) (Sidecar, error) {
	name, command, found := strings.Cut(value, "=")
	if !found {
		return Sidecar{}, errors.New("write a sidecar as NAME=COMMAND, such as bridge=claw-bridge")
	}
	if _, err := processName(name); err != nil {
		return Sidecar{}, err
	}
	argv, err := shellquote.Split(command)
	switch {
	case err != nil:
		return Sidecar{}, fmt.Errorf("the command of %s has an unfinished quote or backslash; close it", name)
	case len(argv) == 0 || argv[0] == "":
		return Sidecar{}, fmt.Errorf("%s has no command; write NAME=COMMAND", name)
	case needsShell(command, argv):
		return Sidecar{}, fmt.Errorf("the command of %s uses shell syntax, and no shell runs it; write %s=sh -c '…'", name, name)
	}
	return Sidecar{Name: name, Argv: argv}, nil
}

func needsShell(command string, argv []string) bool {
	variable, _, assigns := strings.Cut(argv[0], "=")
	return assigns && madeOf(variable, "_") || slices.ContainsFunc(argv, func(word string) bool {
		return slices.Contains([]string{"|", "||", "&", "&&", ";", "<", ">", ">>", "2>", "2>&1"}, word) &&
			slices.Contains(strings.Fields(command), word)
	})
}
