package probes

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/clawguest/clawguest/internal/bounded"
	"github.com/clawguest/clawguest/probes/internal/checkout"
	"github.com/clawguest/clawguest/report/catalog"
)

// target is a repository in its folder: one line of the checklist.
type target struct {
	Repo
	check string
	dir   string
	// conflict names another repository that maps to the same folder.
	conflict string
	// breaker keeps repeated checks of a dead mount from piling up threads.
	breaker bounded.Breaker
}

// targets merges the specs that name one checkout, and marks those that conflict.
// Folders are compared in the form that canonical gives them.
func targets(workspace string, repos []Repo, canonical func(string) string) []*target {
	var all []*target
	byFolder, named := map[string][]*target{}, map[string]bool{}
	for _, repo := range repos {
		t := &target{Repo: repo, check: "repo " + repo.Name(), dir: repo.Dir(workspace)}
		folder := canonical(t.dir)
		if slices.ContainsFunc(byFolder[folder], func(other *target) bool { return other.remote.Same(t.remote) }) {
			continue
		}
		for _, other := range byFolder[folder] {
			t.conflict, other.conflict = other.Name(), t.Name()
		}
		// Names must differ, or one check's pass would clear another's failure.
		for _, detail := range []string{" in " + t.folder(), " from " + t.source} {
			if named[t.check] {
				t.check += detail
			}
		}
		named[t.check], byFolder[folder], all = true, append(byFolder[folder], t), append(all, t)
	}
	return all
}

// WithoutCheck returns repos without the one whose check has that name.
func WithoutCheck(workspace string, repos []Repo, name string) []Repo {
	for _, t := range targets(workspace, repos, filepath.Clean) {
		if catalog.Subject(t.check) == name {
			return slices.DeleteFunc(slices.Clone(repos), func(r Repo) bool { return r.Dir(workspace) == t.dir && r.remote.Same(t.remote) })
		}
	}
	return repos
}

// nearestFolder is path, or the closest folder above it that exists.
func nearestFolder(path string) string {
	for {
		parent := filepath.Dir(path)
		if info, err := os.Stat(path); err == nil && info.IsDir() || parent == path {
			return path
		}
		path = parent
	}
}

func (t *target) facts() catalog.Facts {
	folder := t.folder()
	if folder == "." {
		folder = "the workspace"
	}
	return catalog.Facts{Subject: t.check, Name: t.Name(), Other: folder}
}

// finding returns the catalog's finding for a verdict.
func (t *target) finding(verdict checkout.Verdict, absentSubmodules int, requireSubmodules bool) catalog.Finding {
	facts := t.facts()
	switch verdict {
	case checkout.Healthy:
		return catalog.RepoReady.Pass(facts)
	case checkout.NoCommitsYet:
		return catalog.RepoReadyEmpty.Pass(facts)
	case checkout.Unverified:
		return catalog.RepoUnverified.Finding(facts)
	case checkout.LFSPointers:
		return catalog.RepoLFSPointers.Finding(facts)
	case checkout.SubmodulesAbsent:
		facts.Count = int64(absentSubmodules)
		if requireSubmodules {
			return catalog.RepoSubmoduleMissing.Finding(facts)
		}
		return catalog.RepoSubmoduleAbsent.Finding(facts)
	default:
		return causeOf(verdict).Finding(facts)
	}
}

func causeOf(verdict checkout.Verdict) catalog.Cause {
	return map[checkout.Verdict]catalog.Cause{
		checkout.Missing:        catalog.RepoMissing,
		checkout.EmptyFolder:    catalog.RepoFolderEmpty,
		checkout.NotACheckout:   catalog.RepoNotACheckout,
		checkout.Unreadable:     catalog.RepoUnreadable,
		checkout.WrongOwner:     catalog.RepoWrongOwner,
		checkout.Damaged:        catalog.RepoDamaged,
		checkout.GitTooOld:      catalog.RepoGitTooOld,
		checkout.NoOrigin:       catalog.RepoNoOrigin,
		checkout.WrongOrigin:    catalog.RepoWrongOrigin,
		checkout.NoCommit:       catalog.RepoNoCommit,
		checkout.Locked:         catalog.RepoLocked,
		checkout.IndexCorrupt:   catalog.RepoIndexCorrupt,
		checkout.Incomplete:     catalog.RepoCheckoutIncomplete,
		checkout.ObjectsMissing: catalog.RepoObjectsMissing,
	}[verdict]
}
