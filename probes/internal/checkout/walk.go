package checkout

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/clawguest/clawguest/probes/internal/capture"
)

const (
	// largeIndex is the size in bytes, at about 12,000 files, from which a second git saves more than it costs to start.
	largeIndex = 1 << 20
	// maxTopTrees keeps a command line short.
	maxTopTrees = 1000
)

// lacksObjects reports whether an object of the current commit is missing. Opening every
// blob is slow, so it does that only if some loose object is empty.
func (r *gitReader) lacksObjects(ctx context.Context) bool {
	if r.hasEmptyObject() {
		return !r.walk(ctx, "--verify-objects", "HEAD")
	}
	if index, err := os.Stat(r.own("index")); err == nil && index.Size() >= largeIndex {
		// Git walks on one core, so two share the top folders.
		if trees, sound := r.topTrees(ctx); sound && len(trees) >= 2 && len(trees) <= maxTopTrees {
			half, other := len(trees)/2, make(chan bool)
			go func() { other <- r.walk(ctx, "--objects", trees[:half]...) }()
			found := r.walk(ctx, "--objects", trees[half:]...)
			return !<-other || !found
		}
	}
	return !r.walk(ctx, "--objects", "HEAD")
}

// walk reports whether git finds every object beneath the roots.
func (r *gitReader) walk(ctx context.Context, how string, roots ...string) bool {
	code, _ := r.git(ctx, nil, slices.Concat([]string{"rev-list", how, "--no-walk", "--quiet"}, roots, []string{"--"})...)
	return code == 0
}

// topTrees lists the ids of the commit's top folders. sound says that git found the files beside them.
func (r *gitReader) topTrees(ctx context.Context) (trees []string, sound bool) {
	sound = true
	// A record is "MODE TYPE ID SIZE\tNAME", with BAD as the size of a missing blob.
	code, _ := r.git(ctx, &capture.Records{Ends: "\x00", Each: func(record []byte) {
		switch fields := strings.Fields(string(record)); {
		case len(fields) < 4 || fields[3] == "BAD":
			sound = false
		case fields[1] == "tree":
			trees = append(trees, fields[2])
		}
	}}, "ls-tree", "-z", "-l", "HEAD", "--")
	return trees, sound && code == 0
}
