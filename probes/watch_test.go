package probes

import (
	"context"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/checkouts"
)

func TestWatchSeesACheckoutGoAndReturn(t *testing.T) {
	t.Parallel()
	g := newGate(t, "acme/api")
	dir := checkouts.Healthy(t, filepath.Join(g.Workspace, "api"), "acme/api")
	results := make(chan report.Result, 100)
	ctx, cancel := context.WithCancel(t.Context())
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	watching.Go(func() {
		// With polling out of the way, only an event can explain the failures below.
		WatchWorkspace(ctx, g.Workspace, g.Repos, WatchOptions{Environ: g.Environ, Settle: time.Millisecond, Poll: time.Hour}, func(r report.Report) {
			for _, check := range r.Checks {
				results <- check.Result
			}
		})
	})
	await := func(want report.Result) {
		t.Helper()
		for got := report.Result(""); got != want; {
			select {
			case got = <-results:
			case <-time.After(testenv.Patience):
				t.Fatalf("the check never came to %s", want)
			}
		}
	}

	checkouts.Shell(t, dir, `for i in 1 2 3; do
		git checkout -qb topic$i; echo $i >f$i; git add .; git commit -qm $i; git rebase -qf HEAD~; echo x >>f$i; git stash -q
		git gc -q --prune=now; git pack-refs --all; git checkout -q --detach; done; git remote rename origin upstream; git remote rename upstream origin`)
	if len(results) > 0 {
		t.Fatalf("ordinary git work gave %s", <-results)
	}
	for _, c := range [][2]string{
		{"mv api away", "mv away api"},
		{"mv api/.git away", "mv away api/.git"},
		{"cp -a api away; rm -rf api", "cp -a away api"},
		{`mv "$PWD" "$PWD.away"`, `mv "$W.away" "$W"`},
	} {
		checkouts.Shell(t, g.Workspace, c[0])
		await(report.Fail)
		checkouts.Shell(t, filepath.Dir(g.Workspace), `cd "$W" 2>/dev/null || true; `+c[1], "W="+g.Workspace)
		await(report.Pass)
	}
}

func TestWatchesDoNotGrowWithTheRepository(t *testing.T) {
	watches := func(files int) int {
		g := newGate(t, "acme/api")
		checkouts.Large(t, filepath.Join(g.Workspace, "api"), "acme/api", files)
		return len(essentialPaths(filepath.Join(g.Workspace, "api")))
	}
	if small, large := watches(10), watches(1000); small == 0 || large != small {
		t.Errorf("10 files take %d watches, and 1000 take %d", small, large)
	}
}
