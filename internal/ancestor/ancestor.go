// Package ancestor examines a path that may not exist yet, through the part of it that does.
package ancestor

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Existing returns path, or else the nearest folder above it that exists. One that cannot be examined counts as existing.
func Existing(path string) string {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return path
}

// RealPath resolves the symbolic links in as much of path as exists.
func RealPath(path string) string {
	resolved, err := filepath.EvalSymlinks(path)
	if parent := filepath.Dir(path); err != nil && parent != path {
		return filepath.Join(RealPath(parent), filepath.Base(path))
	}
	return resolved
}
