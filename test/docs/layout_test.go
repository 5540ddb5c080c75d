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

// layers is the table in docs/architecture.md. Imports run down it, and directories in one row do not import one another.
var layers = [][]string{
	{"testenv", "test", "scripts"},
	{"cmd"},
	{"guest"},
	{"agent"},
	{"probes", "policy", "wrapper", "hub"},
	{"internal"},
	{"report"},
}

// dependencies maps each of the project's packages to all that it imports, directly or not.
func dependencies(t *testing.T) map[string][]string {
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, module+"...").Output()
	testenv.Must(t, err)
	all := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, "")) {
		fields := strings.Fields(line)
		all[fields[0]] = fields[1:]
	}
	return all
}

func within(pkg, dir string) bool { return pkg == dir || strings.HasPrefix(pkg, dir+"/") }

// layerOf returns a package's top directory and its row in layers, or -1 if it has none.
func layerOf(pkg string) (dir string, row int) {
	dir, _, _ = strings.Cut(pkg, "/")
	return dir, slices.IndexFunc(layers, func(dirs []string) bool { return slices.Contains(dirs, dir) })
}

func TestImportsRunDownTheTable(t *testing.T) {
	all := dependencies(t)
	for pkg, deps := range all {
		dir, row := layerOf(pkg)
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
		"cmd/clawguest":      "hub report/receiver modernc.org github.com/jackc github.com/prometheus golang.org/x/crypto/ssh",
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
	protocol := pages(t)[filepath.Join(testenv.Root(t), "docs", "protocol.md")]
	for pkg := range dependencies(t) {
		if within(pkg, "report") && !strings.Contains(pkg, "/internal/") && !strings.Contains(protocol, "`"+pkg+"`") {
			t.Errorf("docs/protocol.md does not name %s; name it there, or move it under an internal folder", pkg)
		}
	}
}
