package openclawconfig

import (
	"maps"
	"path/filepath"
	"strings"

	"github.com/clawguest/clawguest/internal/userfile"
)

// loadDotenvFiles returns the variables that a gateway started in this folder reads from files.
func loadDotenvFiles(getenv func(string) string) map[string]string {
	variables, dir := map[string]string{}, ConfigDir(getenv)
	if getenv("OPENCLAW_STATE_DIR") == "" || dir == filepath.Join(home(getenv), ".openclaw") {
		variables = readDotenv(filepath.Join(home(getenv), ".config", "openclaw", "gateway.env"))
	}
	maps.Copy(variables, readDotenv(filepath.Join(dir, ".env")))
	// OpenClaw trusts the working folder's file with none of its own settings.
	for name, value := range readDotenv(".env") {
		if !strings.HasPrefix(name, "OPENCLAW_") {
			variables[name] = value
		}
	}
	return variables
}

// readDotenv reads the NAME=value lines of a file that need not exist.
func readDotenv(path string) map[string]string {
	data, _ := userfile.Read(path)
	variables := map[string]string{}
	for line := range strings.Lines(strings.TrimPrefix(string(data), "\ufeff")) {
		name, value, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
		value = strings.TrimSpace(value)
		if strings.IndexAny(value, "\"'`") == 0 {
			value, _, _ = strings.Cut(value[1:], value[:1])
		} else {
			value, _, _ = strings.Cut(value, "#")
			value = strings.TrimSpace(value)
		}
		variables[strings.TrimSpace(name)] = value
	}
	return variables
}
