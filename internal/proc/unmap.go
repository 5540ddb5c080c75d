package proc

import (
	"fmt"
	"os"
	"strings"
	"syscall"
)

// UnmapProgram takes this program's read-only pages out of its resident set. They stay in the page
// cache, and those that are used again come back by a minor fault. Call it after start-up, whose code is not.
func UnmapProgram() error {
	program, err := os.Readlink("/proc/self/exe")
	if err != nil {
		return err
	}
	smaps, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		return err
	}
	for _, span := range cleanSpans(string(smaps), program) {
		if _, _, errno := syscall.Syscall(syscall.SYS_MADVISE, span[0], span[1]-span[0], syscall.MADV_DONTNEED); errno != 0 {
			return errno
		}
	}
	return nil
}

// cleanSpans lists the start and end of each read-only mapping of a file in which no page has
// been changed. A loader changes some before it protects them, and those would be lost.
func cleanSpans(smaps, file string) (spans [][2]uintptr) {
	var span [2]uintptr
	readOnly := false
	for line := range strings.Lines(smaps) {
		var permissions string
		if size, ok := strings.CutPrefix(line, "Anonymous:"); ok && readOnly && strings.TrimSpace(size) == "0 kB" {
			spans = append(spans, span)
		} else if name, _, _ := strings.Cut(line, " "); !strings.HasSuffix(name, ":") {
			_, err := fmt.Sscanf(line, "%x-%x %s", &span[0], &span[1], &permissions)
			readOnly = err == nil && !strings.Contains(permissions, "w") && strings.HasSuffix(line, " "+file+"\n")
		}
	}
	return spans
}
