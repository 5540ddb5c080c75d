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

// dependencies maps each of the module's packages to all that it imports, directly or not.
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

func within(pkg, folder string) bool { return pkg == folder || strings.HasPrefix(pkg, folder+"/") }

func TestImportsRunOneWay(t *testing.T) {
	const agents = " internal/agent internal/guest internal/reporting/journal"
	all := dependencies(t)
	for pkg, forbidden := range map[string]string{
		"probes":             "policy wrapper internal/turns internal/openclawconfig" + agents,
		"policy":             "probes wrapper internal/turns" + agents,
		"wrapper":            "probes policy internal/turns internal/openclawconfig" + agents,
		"internal/turns":     "probes policy wrapper internal/openclawconfig" + agents,
		"report":             "report internal/reporting internal/system",
		"report/receiver":    "google.golang.org/grpc modernc.org" + agents,
		"report/elasticclaw": "google.golang.org/grpc modernc.org" + agents,
		"cmd/clawguest":      "internal/hub report/receiver modernc.org testenv golang.org/x/crypto/ssh google.golang.org/grpc report/wire",
	} {
		if len(all[pkg]) == 0 {
			t.Errorf("there is no package %s", pkg)
		}
		for folder := range strings.FieldsSeq(forbidden) {
			if i := slices.IndexFunc(all[pkg], func(dep string) bool { return within(dep, folder) }); i >= 0 {
				t.Errorf("%s depends on %s", pkg, all[pkg][i])
			}
		}
	}
}

func TestNoInternalGroupIsBothAboveAndBelowTheParts(t *testing.T) {
	isPart := func(pkg string) bool { return within(pkg, "probes") || within(pkg, "policy") || within(pkg, "wrapper") }
	group := func(pkg string) string {
		if rest, ok := strings.CutPrefix(pkg, "internal/"); ok {
			name, _, _ := strings.Cut(rest, "/")
			return name
		}
		return ""
	}
	all := dependencies(t)
	below := map[string]bool{}
	for pkg, deps := range all {
		for _, dep := range deps {
			if _, ours := all[dep]; ours && isPart(pkg) {
				below[group(dep)] = true
			}
		}
	}
	if !below["system"] {
		t.Fatalf("the groups that the parts use are %v", below)
	}
	for pkg, deps := range all {
		if name := group(pkg); name != "" && below[name] && slices.ContainsFunc(deps, isPart) {
			t.Errorf("%s uses probes, policy or wrapper, which use internal/%s", pkg, name)
		}
	}
}

func TestEveryPackageBeneathReportIsNamedAsGoAPI(t *testing.T) {
	protocol := pages(t)[filepath.Join(testenv.Root(t), "docs", "protocol.md")]
	for pkg := range dependencies(t) {
		if within(pkg, "report") && !strings.Contains(pkg, "/internal/") && !strings.Contains(protocol, "`"+pkg+"`") {
			t.Errorf("docs/protocol.md does not name %s; name it there, or move it under an internal folder", pkg)
		}
	}
}
