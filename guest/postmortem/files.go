package postmortem

import (
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/clawguest/clawguest/internal/bounded"
	"github.com/clawguest/clawguest/internal/statefile"
)

const (
	// tailBytes is how much of the end of a log is read.
	tailBytes = 16 << 10
	// diskTimeout limits the wait for a log, which may be on a dead mount.
	diskTimeout = 2 * time.Second
)

// load reads a stored value. It returns the zero value for a file that is missing, damaged or of another version.
func load[T any](dir, name string) T {
	stored, _ := statefile.Load[T](filepath.Join(dir, name), formatVersion)
	return stored
}

// save stores a value. It only logs an error, since a running guest answers from memory.
func save(dir, name string, value any) {
	if err := statefile.Save(filepath.Join(dir, name), value); err != nil {
		log.Printf("cannot save for a post-mortem: %v", err)
	}
}

// readTail returns the end of what a regular file holds after the offset from.
func readTail(path string, from int64) []byte {
	return bounded.Blocking(diskTimeout, nil, func() []byte {
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() {
			return nil
		}
		file, err := os.Open(path)
		if err != nil {
			return nil
		}
		defer file.Close()
		if info.Size() < from {
			from = 0 // The file was truncated.
		}
		// One byte more is read than is kept, so that a line which would be cut is dropped whole: half a secret has no known shape.
		start := max(from, info.Size()-tailBytes-1)
		tail := make([]byte, info.Size()-start)
		n, _ := file.ReadAt(tail, start) // After an error, the part that was read is still of use.
		return []byte(lastLines(string(tail[:n]), tailBytes))
	})
}
