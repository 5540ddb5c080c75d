package policy

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/clawguest/clawguest/internal/filewatch"
)

// watchFiles has watcher wake on a change to any of the files, or to what they link to, and
// reports whether it can. It watches their folders, since a watch on a file does not
// survive the file being replaced by a rename.
func watchFiles(watcher *filewatch.Watcher, paths []string) (complete bool) {
	var watched, names []string
	for _, path := range paths {
		watched, names = append(watched, filepath.Dir(path)), append(names, filepath.Base(path))
		if target, err := filepath.EvalSymlinks(path); err == nil {
			// A write to a file that is mounted by itself tells only those who watch the file.
			watched, names = append(watched, filepath.Dir(target), target), append(names, filepath.Base(target))
		}
	}
	// Kubernetes updates a mounted ConfigMap by replacing this link, through which its files lead.
	names = append(names, "..data")
	// Only names are compared, since a folder can have several paths and an event has one of them.
	return watcher.Watch(watched, func(event filewatch.Event) bool { return slices.Contains(names, filepath.Base(event.Path)) })
}

// fingerprint differs whenever one of the files has been changed, replaced or deleted.
func fingerprint(paths []string) string {
	var out strings.Builder
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			fmt.Fprint(&out, info.Sys().(*syscall.Stat_t).Ino, info.Size(), info.Mode(), info.ModTime().UnixNano())
		}
		out.WriteByte(';')
	}
	return out.String()
}
