package docs_test

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/testenv"
)

const module = "github.com/clawguest/clawguest/"

// layers is the table in docs/explanation/architecture.md. Imports run down it, and directories in one row do not import one another.
var layers = [][]string{
	{"testenv", "test", "scripts"},
	{"cmd"},
	{"guest"},
	{"agent"},
	{"probes", "policy", "wrapper", "hub"},
	{"internal"},
	{"report"},
}

// list maps each package of both modules to the paths that a template of go list gives for it.
func list(t *testing.T, template string) map[string][]string {
	command := exec.Command("go", "list", "-tags", "grpcnotrace,real", "-f", "{{.ImportPath}} "+template, "./...", "./report/...")
	command.Dir = testenv.Root(t)
	out, err := command.Output()
	testenv.Must(t, err)
	all := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, "")) {
		fields := strings.Fields(line)
		all[fields[0]] = fields[1:]
	}
	return all
}

// dependencies maps each package to all that it imports, directly or not.
func dependencies(t *testing.T) map[string][]string { return list(t, `{{join .Deps " "}}`) }

func within(pkg, dir string) bool { return pkg == dir || strings.HasPrefix(pkg, dir+"/") }

// layerOf returns a package's top directory and its row in layers, or -1 if it has none.
func layerOf(pkg string) (dir string, row int) {
	dir, _, _ = strings.Cut(pkg, "/")
	return dir, slices.IndexFunc(layers, func(dirs []string) bool { return slices.Contains(dirs, dir) })
}

func TestImportsRunDownTheTable(t *testing.T) {
	all, found := dependencies(t), map[string]bool{}
	for pkg, deps := range all {
		dir, row := layerOf(pkg)
		found[dir] = true
		if row < 0 {
			t.Errorf("%s is in no row of the table", pkg)
		}
		for _, dep := range deps {
			depDir, depRow := layerOf(dep)
			if _, ours := all[dep]; ours && row > 0 && depDir != dir && depRow <= row {
				t.Errorf("%s depends on %s", pkg, dep)
			}
		}
	}
	for _, dir := range slices.Concat(layers...) {
		if !found[dir] {
			t.Errorf("the table has %s, which has no package", dir)
		}
	}
}

// go.work would let report/ import the main module, which a hub that mounts it does not have.
func TestReportIsAModuleWhoseTestsImportNothingElseOfOurs(t *testing.T) {
	all := list(t, `{{.Module.Path}} {{join .Imports " "}} {{join .TestImports " "}} {{join .XTestImports " "}}`)
	for pkg, fields := range all {
		if !within(pkg, "report") {
			continue
		}
		if fields[0] != "report" {
			t.Errorf("%s is in the module %s", pkg, fields[0])
		}
		for _, dep := range fields[1:] {
			if _, ours := all[dep]; ours && !within(dep, "report") {
				t.Errorf("%s or its tests import %s", pkg, dep)
			}
		}
	}
}

func TestOnlyTheHubUsesADatabaseOrKubernetes(t *testing.T) {
	for pkg, deps := range dependencies(t) {
		dir, row := layerOf(pkg)
		if row == 0 || dir == "hub" || pkg == "cmd/clawguest-hub" {
			continue
		}
		forbidden := []string{"github.com/jackc", "modernc.org", "k8s.io"}
		if dir != "report" {
			forbidden = append(forbidden, "report/receiver", "report/sqlstore")
		}
		for _, prefix := range forbidden {
			if i := slices.IndexFunc(deps, func(dep string) bool { return within(dep, prefix) }); i >= 0 {
				t.Errorf("%s depends on %s", pkg, deps[i])
			}
		}
	}
}

func TestHeavyDependenciesStayWhereTheyAreNeeded(t *testing.T) {
	all := dependencies(t)
	for pkg, forbidden := range map[string]string{
		"agent/turns":        "probes policy wrapper internal/openclawconfig",
		"probes":             "internal/openclawconfig",
		"wrapper":            "internal/openclawconfig",
		"report":             "report",
		"report/receiver":    "google.golang.org/grpc modernc.org",
		"report/elasticclaw": "google.golang.org/grpc modernc.org",
		"cmd/clawguest-hub":  "k8s.io/api k8s.io/client-go/kubernetes k8s.io/client-go/informers",
		"cmd/clawguest":      "hub report/receiver modernc.org github.com/jackc github.com/prometheus k8s.io golang.org/x/crypto/ssh",
	} {
		if len(all[pkg]) == 0 {
			t.Errorf("there is no package %s", pkg)
		}
		for dir := range strings.FieldsSeq(forbidden) {
			if i := slices.IndexFunc(all[pkg], func(dep string) bool { return within(dep, dir) }); i >= 0 {
				t.Errorf("%s depends on %s", pkg, all[pkg][i])
			}
		}
	}
}

func TestEveryPackageBeneathReportIsNamedInTheManual(t *testing.T) {
	protocol := pages(t)[filepath.Join(testenv.Root(t), "docs/reference/protocol.md")]
	for pkg := range dependencies(t) {
		if within(pkg, "report") && !strings.Contains(pkg, "/internal/") && !strings.Contains(protocol, "`"+pkg+"`") {
			t.Errorf("docs/reference/protocol.md does not name %s; name it there, or move it under an internal folder", pkg)
		}
	}
}
