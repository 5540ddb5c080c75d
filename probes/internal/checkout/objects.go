package checkout

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/objfile"
)

// maxObjectBytes bounds a commit or a tree. It allows some 300,000 files in one folder.
const maxObjectBytes = 16 << 20

var (
	errBadObject = errors.New("missing or corrupt object")
	errOpaque    = errors.New("too large, or of a format that only git reads")
)

// readObjects records whether commit has a tree and, unless this is a partial
// clone, whether everything beneath that tree is there.
func (l layout) readObjects(ctx context.Context, commit plumbing.Hash, partial bool, facts *Facts) {
	// Pack indexes are memory-mapped, so reading one that has just been truncated faults.
	// Neither that nor a bug in a parser may end the guest.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		facts.panicked = recover()
		if facts.panicked != nil {
			log.Printf("cannot read the objects of %s: panic: %v", l.dir, facts.panicked)
			facts.opaqueStore = true
		}
	}()
	s := &store{}
	defer s.close()
	s.add(l.common("objects"))

	tree, err := s.treeOf(commit)
	facts.head = head{resolved: err == nil, emptyTree: tree.String() == emptyTreeSHA1}
	if err == nil && !partial && !facts.head.emptyTree {
		err = s.walk(ctx, tree)
	}
	facts.opaqueStore = err != nil && (s.partlyOpaque || errors.Is(err, errOpaque))
	facts.objectsMissing = err != nil && !facts.opaqueStore
}

// store is a repository's object folder, with those that it borrows from.
type store struct {
	dirs  []string
	packs []*pack
	// partlyOpaque says that an object may be in a pack that could not be searched.
	partlyOpaque bool
}

const maxAlternates = 32

func (s *store) add(dir string) {
	if len(s.dirs) == maxAlternates || slices.Contains(s.dirs, dir) {
		return
	}
	s.dirs = append(s.dirs, dir)
	entries, _ := os.ReadDir(filepath.Join(dir, "pack"))
	for _, entry := range entries {
		if stem, ok := strings.CutSuffix(entry.Name(), ".idx"); ok {
			// Like git, skip a broken pack: what it held then counts as missing.
			if p, err := openPack(filepath.Join(dir, "pack", stem)); err == nil {
				s.packs = append(s.packs, p)
			} else if errors.Is(err, errOpaque) {
				s.partlyOpaque = true
			}
		}
	}
	alternates, _ := readText(filepath.Join(dir, "info", "alternates"))
	for line := range strings.SplitSeq(alternates, "\n") {
		if line != "" && line[0] != '#' {
			s.add(follow(dir, line))
		}
	}
}

func (s *store) close() {
	for _, p := range s.packs {
		p.close()
	}
}

func loosePath(dir string, id plumbing.Hash) string {
	name := id.String()
	return dir + "/" + name[:2] + "/" + name[2:]
}

func (s *store) has(id plumbing.Hash) bool {
	for _, p := range s.packs {
		if _, ok := p.find(id); ok {
			return true
		}
	}
	return slices.ContainsFunc(s.dirs, func(dir string) bool {
		info, err := os.Stat(loosePath(dir, id))
		return err == nil && info.Size() > 0
	})
}

func (s *store) read(id plumbing.Hash) ([]byte, error) {
	for _, p := range s.packs {
		if offset, ok := p.find(id); ok {
			return p.read(offset, 0)
		}
	}
	for _, dir := range s.dirs {
		if file, _, err := openPlain(loosePath(dir, id)); err == nil {
			defer file.Close()
			return readLoose(file)
		}
	}
	return nil, errBadObject
}

func readLoose(file io.Reader) ([]byte, error) {
	object, err := objfile.NewReader(file)
	if err != nil {
		return nil, err
	}
	defer object.Close()
	_, size, err := object.Header()
	switch {
	case err != nil || size < 0:
		return nil, errBadObject
	case size > maxObjectBytes:
		return nil, errOpaque
	}
	content := make([]byte, size)
	_, err = io.ReadFull(object, content)
	return content, err
}

func (s *store) treeOf(commit plumbing.Hash) (tree plumbing.Hash, err error) {
	content, err := s.read(commit)
	if err != nil {
		return tree, err
	}
	line, _, _ := bytes.Cut(content, []byte("\n"))
	id, ok := strings.CutPrefix(string(line), "tree ")
	tree = plumbing.NewHash(id)
	if !ok || id != emptyTreeSHA1 && !s.has(tree) {
		return tree, errBadObject
	}
	return tree, nil
}

// walk reads every tree beneath root once, and looks up every blob.
func (s *store) walk(ctx context.Context, root plumbing.Hash) error {
	seen := map[plumbing.Hash]bool{root: true, plumbing.NewHash(emptyTreeSHA1): true}
	for pending := []plumbing.Hash{root}; len(pending) > 0 && ctx.Err() == nil; {
		content, err := s.read(pending[len(pending)-1])
		if err != nil {
			return err
		}
		pending = pending[:len(pending)-1]
		whole := eachTreeEntry(content, func(mode []byte, id plumbing.Hash) bool {
			switch string(mode) {
			case "160000": // A submodule's commit lives in its own repository.
			case "40000", "040000":
				if !seen[id] {
					seen[id], pending = true, append(pending, id)
				}
			default:
				return s.has(id)
			}
			return true
		})
		if !whole {
			return errBadObject
		}
	}
	return ctx.Err()
}

// eachTreeEntry reports whether the tree is well formed and accept took every entry.
func eachTreeEntry(tree []byte, accept func(mode []byte, id plumbing.Hash) bool) bool {
	for len(tree) > 0 {
		label, rest, _ := bytes.Cut(tree, []byte{0})
		mode, _, ok := bytes.Cut(label, []byte(" "))
		if !ok || len(rest) < idBytes || !accept(mode, plumbing.Hash(rest)) {
			return false
		}
		tree = rest[idBytes:]
	}
	return true
}
