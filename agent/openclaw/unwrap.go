package openclaw

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
)

// unwrap looks through `sh -c` and `env` for OpenClaw's own command line, and the variables that
// they set for it. It only reads a script's words; what a script would compute stays unknown.
func unwrap(argv []string, getenv func(string) string) ([]string, func(string) string) {
	assigned := map[string]string{}
	lookup := func(name string) string {
		if value, set := assigned[name]; set {
			return value
		}
		return getenv(name)
	}
	inShell := len(argv) > 2 && slices.Contains([]string{"sh", "bash", "dash", "ash", "zsh"}, filepath.Base(argv[0])) &&
		strings.HasPrefix(argv[1], "-") && strings.HasSuffix(argv[1], "c")
	words := slices.Clone(argv)
	if inShell {
		words, _ = shellquote.Split(argv[2]) // One that does not split has no words to go by.
	} else if len(argv) == 0 || filepath.Base(argv[0]) != "env" {
		return argv, getenv
	}
	start, inCommand := 0, false
	for i := range words {
		if inShell {
			words[i] = expandWord(strings.TrimSuffix(words[i], ";"), lookup)
		}
		name, value, assigns := strings.Cut(words[i], "=")
		switch {
		case inCommand:
		case assigns && !strings.HasPrefix(name, "-"):
			assigned[name], start = value, i+1
		case words[i] == "gateway":
			inCommand = true
		case slices.Contains([]string{"exec", "env", "&&"}, filepath.Base(words[i])):
			start = i + 1
		}
	}
	return words[start:], lookup
}

// expandWord replaces $NAME, ${NAME} and ${NAME:-default}.
func expandWord(word string, getenv func(string) string) string {
	return os.Expand(word, func(reference string) string {
		name, otherwise, _ := strings.Cut(reference, ":-")
		return cmp.Or(getenv(name), otherwise)
	})
}
