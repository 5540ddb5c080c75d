package checkout

import (
	"slices"
	"strings"
)

// Environ is a list of NAME=value, in which the last of a name wins.
type Environ []string

// Lookup gives a variable's value, and whether it is set.
func (e Environ) Lookup(name string) (string, bool) {
	for _, variable := range slices.Backward(e) {
		if key, value, _ := strings.Cut(variable, "="); key == name {
			return value, true
		}
	}
	return "", false
}

// Get gives a variable's value, or "".
func (e Environ) Get(name string) string {
	value, _ := e.Lookup(name)
	return value
}

// redirections are the variables that would point git at another repository than the one in its folder.
var redirections = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES",
	"GIT_NAMESPACE", "GIT_SHALLOW_FILE", "GIT_GRAFT_FILE", "GIT_CONFIG", "GIT_PREFIX",
}

// ForGit is the environment for a git that never prompts and whose messages can be
// matched, with more variables added.
func (e Environ) ForGit(more ...string) []string {
	kept := slices.DeleteFunc(slices.Clone(e), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(redirections, name) || strings.HasPrefix(name, "GIT_TRACE") || name == "GIT_CURL_VERBOSE"
	})
	return slices.Concat(kept, Environ{"LC_ALL=C", "LANGUAGE=C", "GIT_TERMINAL_PROMPT=0"}, more)
}
