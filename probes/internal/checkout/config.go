package checkout

import (
	"cmp"
	"errors"
	"io/fs"
	"iter"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	gitconfig "github.com/go-git/go-git/v5/plumbing/format/config"

	"github.com/clawguest/clawguest/internal/homedir"
)

// setting is one line of git's config. Section and name are in lower case.
type setting struct {
	section, subsection, name, value string
}

// config holds settings in the order that git reads them.
type config []setting

func newSetting(key, value string) setting {
	section, rest, _ := strings.Cut(key, ".")
	dot := strings.LastIndex(rest, ".")
	return setting{strings.ToLower(section), rest[:max(dot, 0)], strings.ToLower(rest[dot+1:]), value}
}

// each yields the subsection and value of every setting of that section and name.
func (c config) each(section, name string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, s := range c {
			if s.section == section && s.name == name && !yield(s.subsection, s.value) {
				return
			}
		}
	}
}

func (c config) last(section, name string) (value string) {
	for _, value = range c.each(section, name) { //nolint:revive // the loop's work is to reach the last value
	}
	return value
}

func isFalse(value string) bool {
	return slices.Contains([]string{"false", "no", "off", "0"}, strings.ToLower(value))
}

// origins lists origin's addresses both as written and as insteadOf rewrites them,
// since a rewrite may expand an alias or lead to a mirror. Where no remote is called
// origin, as after `git clone -o`, every remote counts.
func (c config) origins() []string {
	var origin, others []string
	for remote, address := range c.each("remote", "url") {
		if remote == "origin" {
			origin = append(origin, address, c.rewrite(address))
		} else {
			others = append(others, address, c.rewrite(address))
		}
	}
	if origin == nil {
		return others
	}
	return origin
}

func (c config) rewrite(address string) string {
	rewritten, longest := address, -1
	for base, prefix := range c.each("url", "insteadof") {
		if rest, ok := strings.CutPrefix(address, prefix); ok && len(prefix) > longest {
			rewritten, longest = base+rest, len(prefix)
		}
	}
	return rewritten
}

// partial reports whether objects may be absent by design.
func (c config) partial() bool {
	for _, value := range c.each("remote", "promisor") {
		if !isFalse(value) {
			return true
		}
	}
	return c.last("extensions", "partialclone") != ""
}

// unbornHead describes a HEAD that names ref, which does not exist.
func (c config) unbornHead(ref string, anyRef bool) head {
	h := head{unborn: true, anyRef: anyRef}
	for branch := range c.each("branch", "merge") {
		h.anyTracked = true
		h.tracked = h.tracked || ref == "refs/heads/"+branch
	}
	return h
}

func readConfigFile(path string) (config, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	return parseConfig(text)
}

func parseConfig(text string) (config, error) {
	var parsed gitconfig.Config
	if err := gitconfig.NewDecoder(strings.NewReader(strings.TrimPrefix(text, "\ufeff"))).Decode(&parsed); err != nil {
		return nil, err
	}
	var settings config
	add := func(section, subsection string, options gitconfig.Options) {
		for _, option := range options {
			settings = append(settings, setting{strings.ToLower(section), subsection, strings.ToLower(option.Key), option.Value})
		}
	}
	for _, section := range parsed.Sections {
		add(section.Name, "", section.Options)
		for _, subsection := range section.Subsections {
			add(section.Name, subsection.Name, subsection.Options)
		}
	}
	return settings, nil
}

// maxConfigFiles ends a cycle of includes.
const maxConfigFiles = 32

// loadConfig reads files and what they include, skipping those that do not exist.
// It takes every includeIf condition as met, which errs toward accepting a checkout.
func loadConfig(home string, files ...string) (all config, err error) {
	for i := 0; i < len(files); i++ {
		if i == maxConfigFiles {
			return all, errors.New("too many includes")
		}
		settings, readErr := readConfigFile(files[i])
		if !errors.Is(readErr, fs.ErrNotExist) {
			err = cmp.Or(err, readErr)
		}
		all = append(all, settings...)
		for _, s := range settings {
			if s.name == "path" && (s.section == "include" || s.section == "includeif") {
				files = append(files, follow(filepath.Dir(files[i]), homedir.Expand(s.value, home)))
			}
		}
	}
	return all, err
}

// userConfig reads the settings that come from outside a checkout. It is
// incomplete if a file could not be parsed.
func userConfig(env Environ) (settings config, complete bool) {
	home := env.Get("HOME")
	var files []string
	if off := env.Get("GIT_CONFIG_NOSYSTEM"); off == "" || isFalse(off) {
		files = append(files, cmp.Or(env.Get("GIT_CONFIG_SYSTEM"), "/etc/gitconfig"))
	}
	if global := env.Get("GIT_CONFIG_GLOBAL"); global != "" {
		files = append(files, global)
	} else {
		files = append(files, cmp.Or(env.Get("XDG_CONFIG_HOME"), home+"/.config")+"/git/config", home+"/.gitconfig")
	}
	files = slices.DeleteFunc(files, func(path string) bool { return path == "/dev/null" })
	settings, err := loadConfig(home, files...)
	count, _ := strconv.Atoi(env.Get("GIT_CONFIG_COUNT"))
	for i := range min(count, len(env)) {
		n := strconv.Itoa(i)
		settings = append(settings, newSetting(env.Get("GIT_CONFIG_KEY_"+n), env.Get("GIT_CONFIG_VALUE_"+n)))
	}
	return settings, err == nil
}

// Origins returns the addresses of the origin of the checkout in dir, if there is one. They may hold credentials.
func Origins(dir string, env Environ) []string {
	l, refusal := locate(dir)
	if refusal != Healthy {
		return nil
	}
	user, _ := userConfig(env)
	local, _ := loadConfig(env.Get("HOME"), l.common("config"), l.own("config.worktree")) // the whole check reports a bad config
	return slices.Concat(user, local).origins()
}
