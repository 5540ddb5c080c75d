package openclawconfig

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/clawguest/clawguest/internal/openclawconfig/json5"
)

// IncludeKey is the key that merges other files into an object.
const IncludeKey = "$include"

// maxIncludeDepth is OpenClaw's own limit.
const maxIncludeDepth = 10

// include replaces every $include in v, which it consumes. chain lists the files
// that led to v, its own last.
func (c *Config) include(v *json5.Value, chain []string) (*json5.Value, error) {
	names := v.Get(IncludeKey)
	v.Delete(IncludeKey)
	if err := replaceChildren(v, func(child *json5.Value) (*json5.Value, error) { return c.include(child, chain) }); err != nil {
		return nil, err
	}
	if names == nil {
		return v, nil
	}
	files, included := []*json5.Value{names}, json5.NewObject()
	if names.Kind() == json5.Array {
		files = names.Items()
	}
	for _, name := range files {
		content, err := c.includeFile(name.Text(), chain)
		if err != nil {
			return nil, err
		}
		included = merge(included, content)
	}
	if len(v.Keys()) == 0 {
		return included, nil
	}
	if included.Kind() != json5.Object {
		return nil, badInclude(chain, "an $include with keys beside it must name a file that holds an object")
	}
	return merge(included, v), nil
}

func (c *Config) includeFile(path string, chain []string) (*json5.Value, error) {
	if path == "" {
		return nil, badInclude(chain, "$include takes a path, or a list of paths")
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(chain[len(chain)-1]), path)
	}
	switch {
	case slices.Contains(chain, path):
		return nil, badInclude(chain, "its $include of "+path+" is circular")
	case len(chain) > maxIncludeDepth:
		return nil, badInclude(chain, "includes are nested more than ten deep")
	case !c.mayInclude(path):
		return nil, badInclude(chain, "it includes "+path+", which is outside the config's folder and OPENCLAW_INCLUDE_ROOTS")
	}
	c.Included = append(c.Included, path)
	_, content, err := readDocument(path)
	if err != nil {
		return nil, &ConfigError{BadInclude, path, errors.Unwrap(err)}
	}
	return c.include(content, append(slices.Clip(chain), path))
}

func badInclude(chain []string, problem string) error {
	return &ConfigError{BadInclude, chain[len(chain)-1], errors.New(problem)}
}

func (c *Config) mayInclude(path string) bool {
	roots := append(filepath.SplitList(c.Getenv("OPENCLAW_INCLUDE_ROOTS")), filepath.Dir(c.Path))
	return slices.ContainsFunc(roots, func(root string) bool {
		relative, err := filepath.Rel(c.Resolve(root), c.Resolve(path))
		return err == nil && filepath.IsLocal(relative)
	})
}

// merge merges over into base as OpenClaw does: objects merge, arrays join, and anything else replaces.
func merge(base, over *json5.Value) *json5.Value {
	switch {
	case base.Kind() == json5.Array && over.Kind() == json5.Array:
		return json5.NewArray(append(base.Items(), over.Items()...)...)
	case base.Kind() == json5.Object && over.Kind() == json5.Object:
		for _, key := range over.Keys() {
			base.Set(key, merge(base.Get(key), over.Get(key)))
		}
		return base
	default:
		return over
	}
}

func replaceChildren(v *json5.Value, replace func(*json5.Value) (*json5.Value, error)) (err error) {
	for _, key := range v.Keys() {
		child, err := replace(v.Get(key))
		if err != nil {
			return err
		}
		v.Set(key, child)
	}
	if items := v.Items(); items != nil {
		for i := range items {
			items[i], err = replace(items[i])
			if err != nil {
				return err
			}
		}
		v.SetItems(items)
	}
	return nil
}

// expandAll expands the variables in every string of v, which it consumes.
func expandAll(v *json5.Value, getenv func(string) string) *json5.Value {
	if strings.Contains(v.Text(), "${") {
		return json5.NewString(expand(v.Text(), getenv))
	}
	_ = replaceChildren(v, func(child *json5.Value) (*json5.Value, error) { return expandAll(child, getenv), nil })
	return v
}

// expand replaces ${NAME}. It stays as written if the variable is unset or empty, and $${NAME} escapes it.
func expand(s string, getenv func(string) string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(s, "${")
		name, rest, closed := strings.Cut(after, "}")
		switch {
		case !found || !closed:
			return out.String() + s
		case !isVariableName(name):
			out.WriteString(before + "${")
			rest = after
		case strings.HasSuffix(before, "$"):
			out.WriteString(before + "{" + name + "}")
		case getenv(name) == "":
			out.WriteString(before + "${" + name + "}")
		default:
			out.WriteString(before + getenv(name))
		}
		s = rest
	}
}

func isVariableName(name string) bool {
	const digits = "0123456789"
	return name != "" && strings.IndexAny(name, digits) != 0 && strings.Trim(name, digits+"_ABCDEFGHIJKLMNOPQRSTUVWXYZ") == ""
}
