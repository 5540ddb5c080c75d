// Package docs_test keeps the manual and the layout true to the code.
package docs_test

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/examples/elasticclaw"
	"github.com/clawguest/clawguest/internal/settings"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/testenv"
)

var update = flag.Bool("update", false, "rewrite the generated parts of the manual")

type table struct{ strings.Builder }

func newTable(headings ...string) *table {
	t := &table{}
	t.row(headings...)
	t.WriteString(strings.Repeat("|---", len(headings)) + "|\n")
	return t
}

func (t *table) row(cells ...string) {
	t.WriteString("| " + strings.Join(cells, " | ") + " |\n")
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

func settingsTable(groups settings.Group) string {
	t := newTable("Flag", "Key", "Default", "Meaning")
	for _, s := range settings.All() {
		flag := code(strings.TrimSpace("--" + s.Flag + " " + s.Argument))
		if s.Secret {
			flag = "none"
		}
		if s.Group&groups != 0 {
			t.row(flag, code(s.Key()), code(s.Default), s.Help)
		}
	}
	return t.String()
}

func classesTable() string {
	t := newTable("Class", "Status", "Meaning", "Remedy", "Cleared by", "Retryable")
	for _, c := range report.Classes() {
		t.row(code(string(c.Class)), code(string(c.Status)), c.Summary, c.Remedy, string(c.ClearedBy), map[bool]string{true: "yes", false: "no"}[c.Retryable])
	}
	return t.String()
}

func causesTable() string {
	t := newTable("Class", "Reason", "Message", "Remedy, if not the class's")
	for _, class := range report.Classes() {
		for _, c := range catalog.Causes() {
			if c.Class == class.Class {
				t.row(code(string(c.Class)), code(c.Reason), c.Sentence, c.Remedy)
			}
		}
	}
	return t.String()
}

func warningsTable() string {
	t, cautions := newTable("Code", "Message", "Remedy"), catalog.Cautions()
	slices.SortStableFunc(cautions, func(a, b catalog.Caution) int { return cmp.Compare(a.Code, b.Code) })
	for _, c := range cautions {
		t.row(code(c.Code), c.Sentence, c.Remedy)
	}
	return t.String()
}

func bootstrapCommands() string {
	guest := elasticclaw.Guest{HubURL: "https://hub.example.com", Secret: "example", ClawID: "CLAW_ID"}
	scripts := []string{guest.ApplyPolicy("openai/gpt-5"), guest.StartGateway(), guest.Gate("acme/api", "acme/web"), guest.Stop()}
	lines := strings.Split(regexp.MustCompile(`cg1_\w+`).ReplaceAllString(scripts[0], "cg1_…"), "\n")
	text := "```sh\n# Every command opens with these lines.\n" + strings.Join(lines[:len(lines)-1], "\n") + "\n"
	for i, when := range []string{"After the hub's model step", "In place of the hub's gateway start", "After the clones, before bootstrap_ok=1 and the bridge", "At teardown"} {
		text += fmt.Sprintf("\n# %d. %s%s\n", i+1, when, scripts[i][strings.LastIndex(scripts[i], "\n"):])
	}
	return text + "```\n"
}

func pages(t *testing.T) map[string]string {
	paths, _ := filepath.Glob(filepath.Join(testenv.Root(t), "docs", "*.md"))
	texts := map[string]string{}
	for _, path := range append(paths, filepath.Join(testenv.Root(t), "README.md")) {
		content, err := os.ReadFile(path)
		testenv.Must(t, err)
		texts[path] = string(content)
	}
	return texts
}

func TestGeneratedPartsAreCurrent(t *testing.T) {
	parts := map[string]string{
		"common settings": settingsTable(settings.State | settings.Hub), "gate settings": settingsTable(settings.Gate),
		"policy settings": settingsTable(settings.Policy), "run settings": settingsTable(settings.Run),
		"classes": classesTable(), "causes": causesTable(), "warnings": warningsTable(), "bootstrap": bootstrapCommands(),
	}
	marked := regexp.MustCompile(`(?s)<!-- make docs: (.*?) -->\n.*?<!-- end -->`)
	for path, text := range pages(t) {
		fresh := marked.ReplaceAllStringFunc(text, func(old string) string {
			name := marked.FindStringSubmatch(old)[1]
			defer delete(parts, name)
			return "<!-- make docs: " + name + " -->\n" + parts[name] + "<!-- end -->"
		})
		if *update {
			testenv.Must(t, os.WriteFile(path, []byte(fresh), 0o644))
		} else if fresh != text {
			t.Errorf("%s is out of date; run make docs", path)
		}
	}
	for name := range parts {
		t.Errorf("no page shows the %s", name)
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	for path, text := range pages(t) {
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)[)#]`).FindAllStringSubmatch(text, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), link[1])); err != nil {
				t.Errorf("%s links to %s, which is missing", path, link[1])
			}
		}
	}
}

func TestImportsRunOneWay(t *testing.T) {
	const module = "github.com/clawguest/clawguest/"
	for pkg, forbidden := range map[string]string{
		"probes":          "policy wrapper internal/turns internal/guest report/journal",
		"policy":          "probes wrapper internal/turns internal/guest report/journal",
		"wrapper":         "probes policy internal/turns internal/guest internal/openclaw report/journal",
		"internal/turns":  "probes policy wrapper internal/guest report/journal",
		"report":          "report/ internal/",
		"report/receiver": "google.golang.org/grpc modernc.org/ report/journal",
		"cmd/clawguest":   "cmd/clawguest-hub report/receiver modernc.org/ testenv golang.org/x/crypto/ssh",
	} {
		out, err := exec.Command("go", "list", "-deps", module+pkg).Output()
		testenv.Must(t, err)
		for prefix := range strings.FieldsSeq(forbidden) {
			if strings.Contains(string(out), "\n"+module+prefix) || strings.Contains(prefix, ".") && strings.Contains(string(out), "\n"+prefix) {
				t.Errorf("%s depends on %s", pkg, prefix)
			}
		}
	}
}
