package policy

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"

	"github.com/clawguest/clawguest/internal/openclawconfig"
	"github.com/clawguest/clawguest/internal/openclawconfig/json5"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

const elevatedKey = "tools.elevated.enabled"

// plan is the config as it is and as it should be.
type plan struct {
	before, after *openclawconfig.Config
	edits         []edit
	warnings      []report.Note
	// guarded is false when the config keeps the plugin from loading. The note then goes to noteDir.
	guarded bool
	noteDir string
	// reformat says to rewrite the config as strict JSON, and keepText not to write it at all.
	reformat, keepText bool
	// watched lists the other files that the plan was made from.
	watched []string
	// copy is the state's next Copy. recopy says that the owner's config has changed since the last.
	copy   *configCopy
	recopy bool
}

// planner works out a plan from the config without the policy.
type planner struct {
	editor
	target   Target
	base     *openclawconfig.Config
	warnings []report.Note
}

// plan takes the last policy out of the config and puts the present one in, so
// that a choice no longer made leaves nothing behind. It writes no file.
func (p *Policy) plan(s *state) (*plan, error) {
	if s.Copy != nil && s.Copy.Of != p.ownPath(s) {
		s.Copy = nil // The copy is of another profile's config.
	}
	before, err := openclawconfig.Load(p.ownPath(s), p.target.Getenv)
	if err != nil {
		return nil, unreadable(err)
	}
	result := &plan{before: before, watched: before.Included}
	var base *openclawconfig.Config
	if s.Copy == nil {
		base, err = p.baseOf(before, s)
	} else {
		base, err = p.planOnCopy(result, s)
	}
	if err != nil {
		return nil, err
	}
	pl := &planner{editor: editor{source: base.Source.Clone(), merged: base.Unexpanded()}, target: p.target, base: base}
	pl.switchOffElevated()
	if tools := base.Tools(); !s.Sandbox.LocalBrowser && !tools.RemoteBrowser {
		pl.add(at("tools.deny"), "browser")
	}
	choices := s.Withheld.from(s.Choices)
	pl.addFallbacks(choices.Fallbacks)
	pl.pinRuntime(choices.Fallbacks)
	pl.setTimeout(choices)
	if s.Withheld != withheldNone {
		pl.warn(catalog.PolicyChoicesWithheld, catalog.Facts{Name: s.Withheld.flags(s.Choices)})
	}
	noteDir := pl.addPlugin(p.pluginDir())
	if pl.err != nil {
		return nil, pl.err
	}
	keepOrder(pl.source, result.before.Source)
	result.after, err = result.before.With(pl.source)
	if err != nil {
		return nil, unreadable(err)
	}
	pl.checkChoices(result.after, choices)
	if s.Copy != nil {
		pl.warn(catalog.PolicyInCopy, catalog.Facts{Name: s.Copy.Path})
	}
	result.edits, result.warnings, result.guarded, result.noteDir = pl.edits, pl.warnings, noteDir == "", noteDir
	result.reformat = p.needsStrictJSON() && s.Copy == nil && !json.Valid(before.Text)
	return result, nil
}

// baseOf returns a config as it would be without the policy.
func (p *Policy) baseOf(config *openclawconfig.Config, s *state) (*openclawconfig.Config, error) {
	source, err := p.withoutPolicy(config, s)
	if err != nil {
		return nil, err
	}
	base, err := config.With(source)
	if err != nil {
		return nil, unreadable(err)
	}
	return base, nil
}

func (pl *plan) result(warned []report.Note) Result {
	changed := changes(pl.before.Source, pl.after.Source)
	// Only a missing undo log is worth a write, which makes the gateway reload. An older one still undoes our edits.
	unrecorded := undoLogPath().in(pl.before.Source) == nil && undoLogPath().in(pl.after.Source) != nil
	return Result{
		Changed:     !pl.keepText && (pl.reformat || unrecorded || len(changed) > 0),
		Changes:     changed,
		Reformatted: pl.reformat,
		Finding:     catalog.PolicyApplied.Pass(catalog.Facts{Subject: CheckName}),
		Warnings:    pl.warnings,
		Reports:     warningReports(warned, pl.warnings),
		Tools:       pl.after.Tools(),
	}
}

func (pl *planner) warn(warning catalog.Warning, facts catalog.Facts) {
	if note := warning.Note(facts); !slices.Contains(pl.warnings, note) {
		pl.warnings = append(pl.warnings, note)
	}
}

// agents returns the places of the agents that the config already has. None is
// ever made, since releases disagree on the form.
func (pl *planner) agents() []path {
	var places []path
	for _, place := range pl.base.AgentPaths() {
		if place[1] == "list" {
			place[2] = cmp.Or(pl.merged.Get(place...).Get("id").Text(), place[2])
		}
		places = append(places, place)
	}
	return places
}

func (pl *planner) switchOffElevated() {
	pl.set(at(elevatedKey), json5.NewBool(false))
	if level := at("agents.defaults.elevatedDefault"); level.in(pl.merged) != nil {
		pl.set(level, json5.NewString("off"))
	}
	// An agent's switch cannot widen the global one, so one that is out of reach does no harm.
	alreadyIncluded := len(pl.included)
	for _, agent := range pl.agents() {
		if elevated := agent.then("tools", "elevated"); elevated.in(pl.merged) != nil {
			pl.set(elevated.then("enabled"), json5.NewBool(false))
		}
	}
	pl.included = pl.included[:alreadyIncluded]
}

// addPlugin adds the plugin's entry. It runs last, since that entry holds the undo log. If the
// plugin will not load, it returns the folder from which OpenClaw takes the note instead.
func (pl *planner) addPlugin(dir string) (noteDir string) {
	paths := at("plugins.load.paths")
	pl.add(paths, dir)
	blocker := pl.base.PluginBlocker(pluginID)
	if blocker == "plugins.allow" || blocker == "plugins.entries" {
		blocker = "" // OpenClaw admits a plugin that has a config of its own, and the entry is switched on below
	}
	if slices.ContainsFunc(pl.included, func(place path) bool { return slices.Equal(place, paths) }) {
		blocker = paths.String()
	}
	if blocker != "" {
		pl.warn(catalog.PolicyGuardDisabled, catalog.Facts{Name: blocker})
		noteDir = filepath.Join(pl.base.Workspace(pl.target.Version), noteFolder)
		pl.addNoteHook()
	}

	entry := entryPath()
	pl.set(entry.then("enabled"), json5.NewBool(true))
	if !tooOld(pl.target.Version) {
		// Without this, 2026.9.6 does not let a plugin add to the system prompt.
		pl.set(entry.then("hooks", "allowConversationAccess"), json5.NewBool(true))
	}
	pl.set(entry.then("config", "stateDir"), json5.NewString(pl.target.StateDir))
	parent, made, ok := pl.reach(undoLogPath())
	if ok {
		pl.edits = append(pl.edits, edit{At: undoLogPath(), Made: made})
		parent.Set("undo", undoLogValue(pl.edits))
	}
	return noteDir
}

// addNoteHook has a bundled hook read the note from the workspace. It never sets
// hooks.internal.enabled, which would switch other hooks on.
func (pl *planner) addNoteHook() {
	internal := at("hooks.internal").in(pl.merged)
	// On 2026.9.6, the first entry would switch off the hooks that "enabled" alone had switched on.
	if internal.Get("enabled").Is(true) && len(internal.Get("entries").Keys()) == 0 {
		return
	}
	hook := at("hooks.internal.entries.bootstrap-extra-files")
	// The hook reads only the first of these lists that has anything in it.
	list := "paths"
	for _, synonym := range []string{"files", "patterns", "paths"} {
		if len(hook.then(synonym).in(pl.merged).Items()) > 0 {
			list = synonym
		}
	}
	pl.set(hook.then("enabled"), json5.NewBool(true))
	pl.add(hook.then(list), noteFolder+"/"+noteFile)
}
