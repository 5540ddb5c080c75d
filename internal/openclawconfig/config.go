package openclawconfig

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"

	"github.com/clawguest/clawguest/internal/openclawconfig/json5"
	"github.com/clawguest/clawguest/internal/userfile"
)

// Config is openclaw.json at one moment. Load it again to see a change, such as a new password.
type Config struct {
	Path string
	// Text is the file's content, and Source the same parsed, with $include and ${VAR} as written.
	Text   []byte
	Source *json5.Value
	// Included lists the files that $include names, as far as they were reached.
	Included []string

	// merged is Source with its includes.
	merged *json5.Value
	getenv func(string) string
	dotenv map[string]string
}

// Fault is a kind of [ConfigError].
type Fault uint8

// The reasons why a config cannot be read.
const (
	Missing Fault = iota + 1
	Unreadable
	Malformed
	BadInclude
)

// ConfigError says why a config cannot be read. It wraps a *[json5.SyntaxError] if there was one.
type ConfigError struct {
	Fault Fault
	// Path is the file at fault: the config, or one that it includes.
	Path string
	Err  error
}

func (e *ConfigError) Error() string { return fmt.Sprintf("cannot read %s: %v", e.Path, e.Err) }
func (e *ConfigError) Unwrap() error { return e.Err }

// Load reads the config at path. Its error is a *[ConfigError]. Even then the
// Config is usable: it is an empty one, which gives OpenClaw's defaults.
func Load(path string, getenv func(string) string) (*Config, error) {
	c := &Config{Path: path, getenv: getenv, dotenv: loadDotenvFiles(getenv)}
	text, source, err := readDocument(path)
	if err != nil {
		return c, err
	}
	c.Text = text
	return c.With(source)
}

// With returns the config that the file would give if it held source. It fails as [Load] does.
func (c *Config) With(source *json5.Value) (*Config, error) {
	next := &Config{Path: c.Path, Text: c.Text, Source: source, getenv: c.getenv, dotenv: c.dotenv}
	merged, err := next.include(source.Clone(), []string{c.Path})
	if err != nil {
		return next, err
	}
	if merged.Kind() != json5.Object {
		return next, &ConfigError{Malformed, c.Path, &json5.SyntaxError{Line: 1, Column: 1, Problem: "expected an object, in braces"}}
	}
	next.merged = merged
	return next, nil
}

// Get returns the value at path as the gateway sees it, with includes merged and variables expanded.
func (c *Config) Get(path ...string) *json5.Value {
	return expandAll(c.merged.Get(path...).Clone(), c.Getenv)
}

// Unexpanded is like [Config.Get], but leaves ${VAR} as written, so its result is safe to write to the file.
func (c *Config) Unexpanded(path ...string) *json5.Value { return c.merged.Get(path...).Clone() }

// Getenv looks a variable up as the gateway does: in its environment, then in its
// .env files, then in the config's env block.
func (c *Config) Getenv(name string) string {
	return cmp.Or(c.getenv(name), c.dotenv[name], c.merged.Get("env", "vars", name).Text(), c.merged.Get("env", name).Text())
}

// Resolve returns the absolute form of a path in the config, which may start with "~".
func (c *Config) Resolve(path string) string { return userPath(path, c.getenv) }

// AgentPaths returns the place in the config of each agent's own settings, in either of OpenClaw's forms.
func (c *Config) AgentPaths() [][]string {
	var paths [][]string
	for i := range c.merged.Get("agents", "list").Items() {
		paths = append(paths, []string{"agents", "list", strconv.Itoa(i)})
	}
	for _, id := range c.merged.Get("agents", "entries").Keys() {
		paths = append(paths, []string{"agents", "entries", id})
	}
	return paths
}

// defaultAgent returns the settings of the agent marked as the default, else of the first, else nil.
func (c *Config) defaultAgent() *json5.Value {
	paths := c.AgentPaths()
	if len(paths) == 0 {
		return nil
	}
	marked := slices.IndexFunc(paths, func(path []string) bool { return c.merged.Get(path...).Get("default").Is(true) })
	return c.Get(paths[max(marked, 0)]...)
}

func readDocument(path string) ([]byte, *json5.Value, error) {
	text, err := userfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, &ConfigError{Missing, path, fs.ErrNotExist}
	}
	if err != nil {
		return nil, nil, &ConfigError{Unreadable, path, err}
	}
	document, err := json5.Parse(text)
	if err != nil {
		return nil, nil, &ConfigError{Malformed, path, err}
	}
	return text, document, nil
}
