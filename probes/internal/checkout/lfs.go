package checkout

import (
	"bytes"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// A Git LFS pointer is a short text that begins with its format's address.
const (
	pointerStart    = "version https://git-lfs.github.com/spec/"
	maxPointerBytes = 1024
)

// maxLFSFiles bounds the files that are opened for each pattern. Pointers are left for all of a pattern's files, or none.
const maxLFSFiles = 64

// lfsPattern is a line of .gitattributes that sets the filter of some files to lfs, or takes that back.
type lfsPattern struct {
	// dir holds the attributes file, and is empty or ends in a slash.
	dir, glob string
	tracked   bool
	opened    int
}

// lfsSearch looks for pointers among the index's entries as they stream past. It opens only
// files that Git LFS tracks, and so costs nothing in a checkout that has none.
type lfsSearch struct {
	root     string
	patterns []lfsPattern
	found    bool
}

// add takes the next entry. The index is sorted, so a folder's .gitattributes precedes nearly all that it covers.
func (s *lfsSearch) add(name []byte) {
	if dir, ok := bytes.CutSuffix(name, []byte(".gitattributes")); ok && (len(dir) == 0 || dir[len(dir)-1] == '/') {
		s.readAttributes(string(dir))
	}
	if s.found || len(s.patterns) == 0 {
		return
	}
	file := string(name)
	// The last line that matches counts.
	for i := len(s.patterns) - 1; i >= 0; i-- {
		if pattern := &s.patterns[i]; pattern.matches(file) {
			pattern.opened++
			if pattern.tracked && pattern.opened <= maxLFSFiles {
				s.found = isPointer(filepath.Join(s.root, file))
			}
			return
		}
	}
}

func (s *lfsSearch) readAttributes(dir string) {
	text, _ := readText(filepath.Join(s.root, dir, ".gitattributes")) // One that cannot be read sets nothing.
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		if len(words) < 2 || strings.HasPrefix(words[0], "#") {
			continue
		}
		tracked := slices.Contains(words[1:], "filter=lfs")
		if tracked || len(s.patterns) > 0 && strings.Contains(line[len(words[0]):], "filter") {
			s.patterns = append(s.patterns, lfsPattern{dir: dir, glob: strings.ReplaceAll(words[0], "[[:space:]]", " "), tracked: tracked})
		}
	}
}

func (p *lfsPattern) matches(file string) bool {
	file, within := strings.CutPrefix(file, p.dir)
	switch {
	case !within:
		return false
	case strings.Contains(p.glob, "/"):
		return matchSteps(strings.Split(strings.TrimPrefix(p.glob, "/"), "/"), strings.Split(file, "/"))
	case strings.HasPrefix(p.glob, "*.") && !strings.ContainsAny(p.glob[1:], `*?[\`):
		return strings.HasSuffix(file, p.glob[1:]) // Nearly all are of this form, and a repository may have hundreds.
	default:
		matched, _ := path.Match(p.glob, path.Base(file))
		return matched
	}
}

// matchSteps matches a path step by step, where ** stands for any number of steps.
func matchSteps(glob, steps []string) bool {
	// reached[i] says that the glob so far matches the first i steps.
	reached := make([]bool, len(steps)+1)
	reached[0] = true
	for _, part := range glob {
		next := make([]bool, len(reached))
		for i := range next {
			if part == "**" {
				next[i] = reached[i] || i > 0 && next[i-1]
			} else if i > 0 && reached[i-1] {
				next[i], _ = path.Match(part, steps[i-1])
			}
		}
		reached = next
	}
	return reached[len(steps)]
}

func isPointer(name string) bool {
	file, size, err := openPlain(name)
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, len(pointerStart))
	_, err = io.ReadFull(file, start)
	return err == nil && size < maxPointerBytes && string(start) == pointerStart
}
