package checkouts

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
)

// Widget is the repository that every kind is meant to be a checkout of.
const Widget = "acme/widget"

// Canary is a credential in the origin of some kinds. It must reach no report.
const Canary = "ZOO-CANARY"

// Kind is one sort of checkout, with the verdict that is right for it.
type Kind struct {
	Name string
	// Dir is where [Zoo] built it.
	Dir    string
	Result report.Result
	// Reason is the code of a warning or a failure.
	Reason string
	// Opaque says that only git can see into it.
	Opaque bool

	// minor is the least git 2.x that can build it.
	minor int
	root  bool
	// recipe is a shell script that runs in the empty folder $X and makes $d.
	recipe string
}

func healthy(name, recipe string) Kind { return Kind{Name: name, Result: report.Pass, recipe: recipe} }

func warned(name, reason, recipe string) Kind {
	return Kind{Name: name, Result: report.Warn, Reason: reason, recipe: recipe}
}

func broken(name, reason, recipe string) Kind {
	return Kind{Name: name, Result: report.Fail, Reason: reason, recipe: recipe}
}

func (k Kind) since(minor int) Kind { k.minor = minor; return k }
func (k Kind) opaque() Kind         { k.Opaque = true; return k }
func (k Kind) asRoot() Kind         { k.root = true; return k }

// helpers are the words that recipes are written in. They work on the checkout $d.
const helpers = `
g() { git -C "$d" "$@"; }
origin() { g config remote.origin.url "${1:-$URL}"; }
clone() { git clone -q "$@" "${from:-$UP}" "$d"; origin; }
commit() { g add -A; g commit -qm "$1"; }
# loose REV commits something new, then prints the file that holds REV.
loose() { echo local >"$d/src/local.txt"; commit local; echo "$d/.git/objects/$(g rev-parse "$1" | sed 's|..|&/|')"; }
diverge() { g branch topic; echo ours >"$d/README.md"; commit ours; g checkout -q topic; echo theirs >"$d/README.md"; commit theirs; }
halve() { head -c $(($(wc -c <"$1") / 2)) "$1" >"$X/half"; mv -f "$X/half" "$1"; }
fifo() { rm -f "$d/$1"; mkfifo "$d/$1"; }
seed() {
	git init -q "$@" "$d"; mkdir -p "$d/src/deep" "$d/docs"
	for i in 1 2 3; do
		echo "widget $i" >"$d/README.md"; echo "doc $i" >"$d/docs/$i.md"
		echo "code $i" >"$d/src/$i.txt"; echo "deep $i" >"$d/src/deep/$i.txt"; commit "commit $i"
	done
	g tag -a -m v1 v1; g branch dev HEAD~1
}
# doomed runs a git that must fail. What it starts finds its id in $DOOMED.
doomed() { if sh -c 'export DOOMED=$$; exec git "$@"' sh "$@"; then exit 1; fi; origin; }
# filtered COMMAND clones with a filter that runs part of the way through the files.
filtered() {
	echo 'src/2.txt filter=doom' >"$X/attributes"
	doomed -c core.attributesFile="$X/attributes" -c filter.doom.smudge="$1" -c filter.doom.required=true clone -q "$UP" "$d"
}
`

const upstreams = `
d=$S/work; seed; git clone -q --bare "$d" "$S/widget.git"
git -C "$S/widget.git" config uploadpack.allowFilter true
git -C "$S/widget.git" config uploadpack.allowAnySHA1InWant true
git init -q --bare "$S/empty.git"
d=$S/super; clone; g submodule -q add "$UP" vendor/lib; commit submodule
`

// Zoo builds every kind of checkout that this git and this user can, and logs the rest.
func Zoo(t testing.TB) []Kind {
	t.Helper()
	root := t.TempDir()
	var major, minor int
	_, err := fmt.Sscanf(Shell(t, root, "git version"), "git version %d.%d", &major, &minor)
	testenv.Must(t, err)
	testenv.Need(t, major > 2 || minor >= 32, "needs git 2.32 or newer")

	// With no sample hooks to copy, the kinds build faster.
	support, template := filepath.Join(root, "support"), filepath.Join(root, "template")
	testenv.Must(t, os.MkdirAll(filepath.Join(template, "info"), 0o755))
	variables := []string{"S=" + support, "UP=file://" + support + "/widget.git", "URL=" + originURL(Widget),
		"HOST=" + Host, "CANARY=" + Canary, "GIT_ALLOW_PROTOCOL=file", "GIT_TEMPLATE_DIR=" + template}
	Shell(t, root, helpers+upstreams, variables...)

	kinds := slices.DeleteFunc(slices.Concat(healthyKinds(), brokenKinds()), func(k Kind) bool {
		out := major == 2 && minor < k.minor || k.root && os.Geteuid() != 0
		if out {
			t.Logf("this git or this user cannot build the kind %s", k.Name)
		}
		return out
	})
	var building sync.WaitGroup
	turns := make(chan struct{}, 4)
	for i := range kinds {
		scratch := filepath.Join(root, "kinds", kinds[i].Name)
		kinds[i].Dir = filepath.Join(scratch, "widget")
		testenv.Must(t, os.MkdirAll(scratch, 0o755))
		turns <- struct{}{}
		building.Go(func() {
			defer func() { <-turns }()
			if _, err := shell(scratch, helpers+kinds[i].recipe, nil, slices.Concat(variables, []string{"X=" + scratch, "d=" + kinds[i].Dir})...); err != nil {
				t.Errorf("cannot build the kind %s: %v", kinds[i].Name, err)
			}
		})
	}
	building.Wait()
	if t.Failed() {
		t.FailNow()
	}
	return kinds
}
