package openclawconfig

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/clawguest/clawguest/internal/openclawconfig/json5"
)

// Tools is what the config lets the default agent use.
type Tools struct {
	// Elevated says that elevated exec is switched on for some agent. OpenClaw
	// still refuses it to a sender that tools.elevated.allowFrom does not list.
	Elevated bool

	Browser, Read, Write, Edit, Exec, Process bool

	// RemoteBrowser says that the browser tool attaches to a browser that OpenClaw does not start.
	RemoteBrowser bool
	// BrowserPath is the browser that the config names, if it names one.
	BrowserPath string
}

// Tools works out the tool policy. It leaves out rules for one provider or one sender.
func (c *Config) Tools() Tools {
	global, own, browser := c.Get("tools"), c.defaultAgent().Get("tools"), c.Get("browser")
	allowed := func(tool string) bool {
		return inProfile(tool, global, own) && passesLists(tool, global) && passesLists(tool, own)
	}
	profile := browser.Get("profiles", cmp.Or(browser.Get("defaultProfile").Text(), "openclaw"))
	return Tools{
		Elevated: c.elevated(),
		Browser:  allowed("browser") && !browser.Get("enabled").Is(false) && c.PluginBlocker("browser") == "",
		Read:     allowed("read"),
		Write:    allowed("write"),
		Edit:     allowed("edit"),
		Exec:     allowed("exec") && cmp.Or(execSecurity(own), execSecurity(global)) != "deny",
		Process:  allowed("process"),

		RemoteBrowser: c.remoteBrowser(),
		BrowserPath:   c.Resolve(cmp.Or(profile.Get("executablePath").Text(), browser.Get("executablePath").Text())),
	}
}

// elevated follows OpenClaw's rule that an agent's switch can only narrow the global one.
func (c *Config) elevated() bool {
	on := func(owner []string) bool {
		return !c.merged.Get(owner...).Get("tools", "elevated", "enabled").Is(false)
	}
	agents := c.AgentPaths()
	return on(nil) && (len(agents) == 0 || slices.ContainsFunc(agents, on))
}

func execSecurity(tools *json5.Value) string {
	return cmp.Or(tools.Get("exec", "mode").Text(), tools.Get("exec", "security").Text())
}

func (c *Config) remoteBrowser() bool {
	attaches := func(v *json5.Value) bool { return v.Get("cdpUrl").Text() != "" || v.Get("attachOnly").Is(true) }
	browser := c.Get("browser")
	profiles := browser.Get("profiles")
	return attaches(browser) ||
		slices.ContainsFunc(profiles.Keys(), func(name string) bool { return attaches(profiles.Get(name)) }) ||
		c.Get("gateway", "nodes", "browser", "node").Text() != "" ||
		c.Get("agents", "defaults", "sandbox", "browser", "enabled").Is(true)
}

// PluginBlocker returns the key that keeps the plugin with that id from loading, or "".
func (c *Config) PluginBlocker(id string) string {
	plugins := c.Get("plugins")
	allow := plugins.Get("allow").Strings()
	// A browser block in the config counts as allowing the bundled plugin.
	implied := id == "browser" && c.merged.Get("browser") != nil
	switch {
	case plugins.Get("enabled").Is(false):
		return "plugins.enabled"
	case slices.Contains(plugins.Get("deny").Strings(), id):
		return "plugins.deny"
	case len(allow) > 0 && !slices.Contains(allow, id) && !implied:
		return "plugins.allow"
	case plugins.Get("entries", id, "enabled").Is(false):
		return "plugins.entries"
	default:
		return ""
	}
}

func inProfile(tool string, global, own *json5.Value) bool {
	if matches(tool, cmp.Or(own.Get("alsoAllow"), global.Get("alsoAllow"))) {
		return true
	}
	switch cmp.Or(own.Get("profile").Text(), global.Get("profile").Text()) {
	case "minimal", "messaging":
		return false
	case "coding":
		return tool != "browser"
	default:
		return true
	}
}

func passesLists(tool string, tools *json5.Value) bool {
	allow := tools.Get("allow")
	return !matches(tool, tools.Get("deny")) &&
		(len(allow.Items()) == 0 || matches(tool, allow) || matches(tool, tools.Get("alsoAllow")))
}

// matches reports whether a list of names, groups and wildcards covers the tool.
func matches(tool string, list *json5.Value) bool {
	return slices.ContainsFunc(list.Strings(), func(entry string) bool {
		entry = strings.ToLower(strings.TrimSpace(entry))
		switch entry {
		case "group:fs":
			return tool == "read" || tool == "write" || tool == "edit"
		case "group:runtime":
			return tool == "exec" || tool == "process"
		case "group:ui", "group:openclaw":
			return tool == "browser"
		case "bash":
			return tool == "exec"
		default:
			matched, _ := path.Match(entry, tool)
			return matched
		}
	})
}
