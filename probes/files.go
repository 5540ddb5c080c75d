package probes

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/internal/bounded"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

func (g *Gate) fileChecks() (checks []check) {
	for _, name := range distinct(g.Files) {
		facts := catalog.Facts{Subject: "file " + name, Name: name}
		timedOut := facts
		timedOut.DurationMS = g.Timeout.Milliseconds()
		probe := func(context.Context) catalog.Finding {
			return checkFile(resolve(g.Workspace, name), strings.HasSuffix(name, "/"), facts)
		}
		checks = append(checks, func(ctx context.Context) catalog.Finding {
			return g.retry(ctx, func(func(report.Note)) (catalog.Finding, bool) {
				return bounded.Call(ctx, g.Timeout, catalog.FileTimedOut.Finding(timedOut), probe), false
			})
		})
	}
	return checks
}

// checkFile checks that path is a readable file or folder. It opens nothing, since
// opening a FIFO or a device has effects.
func checkFile(path string, wantFolder bool, facts catalog.Facts) catalog.Finding {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return catalog.FileUnreadable.Finding(facts)
	case err != nil:
		return catalog.FileMissing.Finding(facts)
	case wantFolder && !info.IsDir():
		return catalog.FileNotAFolder.Finding(facts)
	case !wantFolder && !info.Mode().IsRegular():
		return catalog.FileWrongKind.Finding(facts)
	case unix.Access(path, unix.R_OK) != nil:
		return catalog.FileUnreadable.Finding(facts)
	case !wantFolder && info.Size() == 0:
		return catalog.FileEmpty.Finding(facts)
	default:
		return catalog.FilePresent.Pass(facts)
	}
}
