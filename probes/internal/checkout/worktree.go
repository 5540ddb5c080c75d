package checkout

import "path/filepath"

// tally compares index entries with the work tree as they stream past, so that
// neither reader holds the index in memory.
type tally struct {
	dir      string
	index    index
	gitlinks []string
	lfs      lfsSearch
}

func newTally(l layout) *tally {
	return &tally{dir: l.dir, lfs: lfsSearch{root: l.dir}, index: index{exists: exists(l.own("index")), bareFolder: holdsOnly(l.dir, ".git")}}
}

// add counts an entry. Skipped ones lie outside a sparse checkout.
func (t *tally) add(name []byte, skipped, gitlink bool) {
	t.index.entries++
	switch {
	case skipped:
	case gitlink:
		t.gitlinks = append(t.gitlinks, string(name))
	default:
		t.lfs.add(name)
		t.index.expectsFiles, t.index.lfsPointers = true, t.lfs.found
		if !t.index.foundFile && !t.index.bareFolder {
			t.index.foundFile = exists(filepath.Join(t.dir, string(name)))
		}
	}
}

// absentSubmodules counts the submodules that are not checked out. It ignores a gitlink that
// .gitmodules does not declare: one committed by accident cannot be checked out.
func (t *tally) absentSubmodules() (absent int) {
	if len(t.gitlinks) == 0 {
		return 0
	}
	modules, _ := readConfigFile(filepath.Join(t.dir, ".gitmodules"))
	declared := map[string]bool{}
	for _, path := range modules.each("submodule", "path") {
		declared[filepath.Clean(path)] = true
	}
	for _, path := range t.gitlinks {
		if !declared[path] {
			continue
		}
		// A submodule in conflict has several entries.
		delete(declared, path)
		if l, verdict := locate(filepath.Join(t.dir, path)); verdict != Healthy || !exists(l.own("index")) {
			absent++
		}
	}
	return absent
}
