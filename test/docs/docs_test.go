// Package docs_test keeps the manual and the layout true to the code.
package docs_test

import (
	"cmp"
	"database/sql"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/clawguest/clawguest/guest/settings"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/elasticclaw"
	"github.com/clawguest/clawguest/report/elasticclaw/clawhub"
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

func settingsTables() string {
	commands := map[settings.Group]string{
		settings.Run: "`run`", settings.Gate: "`run`, `gate`", settings.Policy: "`run`, `policy apply`", settings.Hub: "All that report", settings.State: "All",
	}
	var sections []string
	for _, topic := range settings.Topics() {
		t := newTable("Flag", "Key", "Default", "Commands", "Meaning")
		for _, s := range topic.Settings {
			flag := code(strings.TrimSpace("--" + s.Flag + " " + s.Argument))
			if s.Secret {
				flag = "none"
			}
			t.row(flag, code(s.Key()), code(s.Default), commands[s.Group], s.Help)
		}
		sections = append(sections, "### "+topic.Title+"\n\n"+t.String())
	}
	return strings.Join(sections, "\n")
}

func classesTable() string {
	t := newTable("Class", "Status", "Meaning", "Remedy", "Cleared by", "Retryable")
	for _, c := range report.Classes() {
		t.row(code(string(c.Class)), code(string(c.Status)), c.Summary, c.Remedy, string(c.ClearedBy), map[bool]string{true: "yes", false: "no"}[c.Retryable])
	}
	return t.String()
}

func causesTable() string {
	t := newTable("Class", "Reason", "Id", "Message", "Remedy, if not the class's")
	for _, class := range report.Classes() {
		for _, c := range catalog.Causes() {
			if c.Class == class.Class {
				t.row(code(string(c.Class)), code(c.Reason), code(c.ID), c.Sentence, c.Remedy)
			}
		}
	}
	return t.String()
}

func warningsTable() string {
	t, warnings := newTable("Code", "Message", "Remedy"), catalog.Warnings()
	slices.SortStableFunc(warnings, func(a, b catalog.Warning) int { return cmp.Compare(a.Code, b.Code) })
	for _, c := range warnings {
		t.row(code(c.Code), c.Sentence, c.Remedy)
	}
	return t.String()
}

// bootstrapCommands shows the adapter's scripts, with the lines that they share given once.
func bootstrapCommands(t *testing.T) string {
	db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "hub.db"))
	testenv.Must(t, err)
	defer db.Close()
	adapter, err := elasticclaw.Mount(t.Context(), http.NewServeMux(), elasticclaw.Options{
		DB: db, HubURL: "https://hub.example.com", Secret: "example", Auth: clawhub.Auth, Claws: clawhub.Hub{},
	})
	testenv.Must(t, err)
	defer adapter.Close()
	c := adapter.Commands("CLAW_ID")
	shared, _, _ := strings.Cut(c.Gate(), "clawguest gate")
	text := "```sh\n# Every script opens with these lines. Install and Stop need only the first two.\n" + shared
	for _, step := range [][2]string{
		{"Install", c.Install("https://files.example.com/clawguest_1.0.0_linux_amd64.tar.gz", "SHA256")},
		{"ApplyPolicy", c.ApplyPolicy("anthropic/claude-haiku-4-5")}, {"StartGateway", c.StartGateway()},
		{"Gate", c.Gate("acme/api", "acme/web")}, {"KeepAlive", c.KeepAlive()}, {"Stop", elasticclaw.Stop()},
	} {
		own := slices.DeleteFunc(strings.Split(step[1], "\n"), func(line string) bool { return strings.Contains("\n"+shared, "\n"+line+"\n") })
		text += fmt.Sprintf("\n# %s\n%s\n", step[0], strings.Join(own, "\n"))
	}
	return regexp.MustCompile(`cg1_\w+`).ReplaceAllString(text, "cg1_…") + "```\n"
}

func pages(t *testing.T) map[string]string {
	paths, _ := filepath.Glob(filepath.Join(testenv.Root(t), "docs", "*", "*.md"))
	texts := map[string]string{}
	for _, path := range append(paths, filepath.Join(testenv.Root(t), "README.md"), filepath.Join(testenv.Root(t), "docs", "README.md")) {
		content, err := os.ReadFile(path)
		testenv.Must(t, err)
		texts[path] = string(content)
	}
	return texts
}

func TestGeneratedPartsAreCurrent(t *testing.T) {
	parts := map[string]string{
		"settings": settingsTables(), "classes": classesTable(), "causes": causesTable(), "warnings": warningsTable(), "bootstrap": bootstrapCommands(t),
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

// anchors lists the fragments that lead to a page's headings, as GitHub makes them.
func anchors(page string) (all []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		plain := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		all = append(all, strings.ReplaceAll(plain, " ", "-"))
	}
	return all
}

func TestLinksLeadSomewhere(t *testing.T) {
	texts := pages(t)
	for path, text := range texts {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(text, -1) {
			target, fragment := filepath.Join(filepath.Dir(path), cmp.Or(link[1], filepath.Base(path))), link[2]
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which is missing", path, link[1])
			} else if fragment != "" && !slices.Contains(anchors(texts[target]), fragment) {
				t.Errorf("%s links to %s#%s, which is no heading", path, link[1], fragment)
			}
		}
	}
}

func TestTheIndexListsEveryPage(t *testing.T) {
	texts, docs := pages(t), filepath.Join(testenv.Root(t), "docs")+"/"
	for path := range texts {
		if name, ok := strings.CutPrefix(path, docs); ok && name != "README.md" && !strings.Contains(texts[docs+"README.md"], "]("+name+")") {
			t.Errorf("docs/README.md does not list %s", name)
		}
	}
}
