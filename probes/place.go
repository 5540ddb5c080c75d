package probes

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/clawguest/clawguest/internal/bounded"
	"github.com/clawguest/clawguest/probes/internal/checkout"
)

// Place finds the folder of each repository that was given no =PATH, and reports whether all the folders exist.
//
// The folder of the repository's name in the workspace comes first. If that does not hold the repository,
// the workspace itself or a folder above it may. On a dead mount repos is returned unchanged, and the gate says why.
func Place(ctx context.Context, workspace string, repos []Repo, environ []string) (placed []Repo, found bool) {
	type result struct {
		repos []Repo
		found bool
	}
	if len(repos) == 0 {
		return nil, true
	}
	workspace = absolute(workspace)
	all := bounded.Call(ctx, DefaultTimeout/5, result{repos: repos}, func(context.Context) result {
		all := result{slices.Clone(repos), true}
		for i, repo := range repos {
			if repo.path == "" {
				all.repos[i].path = repo.enclosingCheckout(workspace, environ)
			}
			all.found = all.found && isThere(all.repos[i].Dir(workspace))
		}
		return all
	})
	return all.repos, all.found
}

// enclosingCheckout returns the path from the workspace up to the repository's checkout, or "".
func (r Repo) enclosingCheckout(workspace string, environ []string) string {
	inner := r.Dir(workspace)
	if slices.ContainsFunc(checkout.Origins(inner, environ), r.remote.Matches) {
		return ""
	}
	named := ""
	for dir := workspace; ; dir = filepath.Dir(dir) {
		up, _ := filepath.Rel(workspace, dir) // both are absolute
		if slices.ContainsFunc(checkout.Origins(dir, environ), r.remote.Matches) {
			return up
		}
		if named == "" && filepath.Base(dir) == r.defaultFolder() && isThere(filepath.Join(dir, ".git")) {
			named = up
		}
		if dir == filepath.Dir(dir) {
			break
		}
	}
	// A checkout that has the repository's name was meant, so the gate says what is wrong with that one.
	if isThere(filepath.Join(inner, ".git")) {
		return ""
	}
	return named
}

func isThere(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// FilesExist reports whether every one of a gate's files is found from a workspace.
func FilesExist(ctx context.Context, workspace string, files []string) bool {
	return bounded.Call(ctx, DefaultTimeout/5, false, func(context.Context) bool {
		return !slices.ContainsFunc(files, func(name string) bool { return !isThere(resolve(workspace, name)) })
	})
}
