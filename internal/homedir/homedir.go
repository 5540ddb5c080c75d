// Package homedir expands a leading "~" in paths that no shell has seen, such as
// those in a settings file or after "=" in a flag.
package homedir

import (
	"os/user"
	"path/filepath"
	"strings"
)

// Find returns HOME or, if that is not set, the home folder of this user's account.
// It returns "" if there is neither.
func Find(getenv func(string) string) string {
	if home := strings.TrimSpace(getenv("HOME")); home != "" {
		return home
	}
	if account, err := user.Current(); err == nil {
		return account.HomeDir
	}
	return ""
}

// HasTilde reports whether path is "~" or begins with "~/". The form "~user" is not supported.
func HasTilde(path string) bool { return path == "~" || strings.HasPrefix(path, "~/") }

// Expand replaces a leading "~" with home. If home is empty, it returns path unchanged.
func Expand(path, home string) string {
	if home == "" || !HasTilde(path) {
		return path
	}
	return filepath.Join(home, path[1:])
}
