package openclawconfig

import (
	"cmp"
	"slices"
	"strings"

	"github.com/clawguest/clawguest/internal/openclawconfig/json5"
	"github.com/clawguest/clawguest/internal/userfile"
)

// secret resolves a string, or a reference to a variable or a file. known is false for a secret that only
// OpenClaw can get: from a program, its own store or the login shell. One that is known to be unset is "".
func (c *Config) secret(v *json5.Value) (value string, known bool) {
	source, id := v.Get("source").Text(), v.Get("id").Text()
	text := strings.TrimSpace(v.Text())
	if name, short := strings.CutPrefix(text, "$"); short && isVariableName(strings.Trim(name, "{}")) {
		source, id = "env", strings.Trim(name, "{}")
	}
	switch source {
	case "":
		return text, true
	case "env":
		value = c.Getenv(id)
		return strings.TrimSpace(value), value != "" || !c.importsShell()
	case "file":
		name := cmp.Or(v.Get("provider").Text(), c.Get("secrets", "defaults", "file").Text(), "default")
		return strings.TrimSpace(c.fileSecret(c.Get("secrets", "providers", name), id)), true
	default:
		return "", false
	}
}

// fileSecret reads a provider's file, which is one secret, or JSON that id points into.
func (c *Config) fileSecret(provider *json5.Value, id string) string {
	content := fileContent(c.Resolve(provider.Get("path").Text()))
	if provider.Get("mode").Text() == "singleValue" {
		return content
	}
	document, _ := json5.Parse([]byte(content))
	for _, step := range strings.Split(id, "/")[1:] {
		document = document.Get(strings.NewReplacer("~1", "/", "~0", "~").Replace(step))
	}
	return document.Text()
}

// importsShell reports whether the gateway takes the variables that it lacks from a login shell.
func (c *Config) importsShell() bool {
	asked := strings.ToLower(c.Getenv("OPENCLAW_LOAD_SHELL_ENV"))
	return c.merged.Get("env", "shellEnv", "enabled").Is(true) || slices.Contains([]string{"1", "true", "yes", "on"}, asked)
}

func fileContent(path string) string {
	data, _ := userfile.Read(path)
	return string(data)
}

// Secrets returns the values in the config and in .env whose names isSecret picks.
func (c *Config) Secrets(isSecret func(name string) bool) (secrets []string) {
	var visit func(value *json5.Value, secret bool)
	visit = func(value *json5.Value, secret bool) {
		if secret && value.Text() != "" {
			secrets = append(secrets, value.Text())
		}
		for _, item := range value.Items() {
			visit(item, secret)
		}
		for _, key := range value.Keys() {
			visit(value.Get(key), isSecret(key))
		}
	}
	visit(c.Get(), false)
	for name, value := range c.dotenv {
		if isSecret(name) {
			secrets = append(secrets, value)
		}
	}
	return secrets
}
