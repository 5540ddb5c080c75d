// Package ancestor finds the folder in which a path that may not exist yet would be made.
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
