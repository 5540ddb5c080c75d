package journal

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
)

func TestWhoContinuesAnIncarnation(t *testing.T) {
	for name, c := range map[string]struct {
		options         Options
		copied          bool
		readable, forks bool
	}{
		"the same sandbox": {options: here, readable: true},
		"no id given":      {options: Options{Sandbox: here.Sandbox}, readable: true},
		"another sandbox":  {options: Options{ID: "c1", Sandbox: "sandbox-2"}, forks: true},
		"another id":       {options: Options{ID: "c2", Sandbox: here.Sandbox}, readable: true, forks: true},
		"a copy":           {options: here, copied: true, readable: true, forks: true},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			first := running(t, dir)
			first.Append(killed)
			first.SetAcked(testHub, 3)
			incarnation := first.Incarnation()
			first.Close()
			if c.copied {
				dir = t.TempDir()
				testenv.Must(t, os.CopyFS(dir, os.DirFS(string(first.folder))))
			}

			j := openAs(t, dir, c.options)
			if !c.readable {
				wantStatus(t, readAs(t, dir, c.options), report.StatusIdle)
				wantStatus(t, j, report.StatusIdle)
				wantSeqs(t, j)
			} else if doc := wantStatus(t, j, report.StatusStopped); doc.ID != "c1" || j.ID() != "c1" {
				t.Errorf("the id is %s, want the writer's", doc.ID)
			}

			j.Append(notice("next"))
			testenv.Must(t, j.Err())
			reader := openAs(t, dir, c.options)
			if forked := reader.Incarnation() != incarnation; forked != c.forks {
				t.Fatalf("forked: %t", forked)
			}
			if !c.forks {
				wantSeqs(t, reader, 1, 2, 3, 4)
				return
			}
			wantSeqs(t, reader, 1)
			if reader.ID() != c.options.ID || reader.Acked(testHub) != 0 || fileSize(t, j.folder.path(previousName)) == 0 {
				t.Errorf("id %s, acked to %d", reader.ID(), reader.Acked(testHub))
			}
		})
	}
}

func TestAGuestsFolderIsOfThisSandbox(t *testing.T) {
	dir := t.TempDir()
	running(t, dir)
	wantStatus(t, readAs(t, dir, Options{ID: "host", Sandbox: "host"}), report.StatusRunning)
}

func TestTheRunLockSettlesTheIncarnation(t *testing.T) {
	dir := t.TempDir()
	running(t, dir).Close()
	clone := openAs(t, dir, Options{ID: "c1", Sandbox: "sandbox-2"})
	testenv.Must(t, hold(clone))
	incarnation := clone.Incarnation()
	clone.Append(started)
	wantSeqs(t, clone, 1)
	if incarnation == "" || clone.Incarnation() != incarnation {
		t.Errorf("it went from %q to %q", incarnation, clone.Incarnation())
	}
}

func TestGuestPutsBackWhatIsDeleted(t *testing.T) {
	for _, pattern := range []string{".", "*", FileName, identityName, markName} {
		t.Run(pattern, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "state")
			guest := running(t, dir)
			incarnation := guest.Incarnation()
			remove := func() {
				flush(guest)
				paths, _ := filepath.Glob(filepath.Join(dir, pattern))
				for _, path := range paths {
					testenv.Must(t, os.RemoveAll(path))
				}
			}
			remove()
			guest.SetHeartbeat(report.Heartbeat{})
			awaitRunning(t, read(t, dir))

			remove()
			guest.Append(killed)
			flush(guest)
			reader := read(t, dir)
			wantSeqs(t, reader, 1, 2, 3)
			if doc := wantStatus(t, reader, report.StatusStopped); doc.Incarnation != incarnation || !reader.GuestRuns() {
				t.Errorf("incarnation %s, want %s; held: %t", doc.Incarnation, incarnation, reader.GuestRuns())
			}
			guest.Close()
			next := open(t, dir)
			next.Append(notice("gate"))
			wantSeqs(t, next, 1, 2, 3, 4)
		})
	}
}

func TestGuestReplacesWhatWasStartedInItsDeletedFolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	guest := running(t, dir)
	testenv.Must(t, os.RemoveAll(dir))
	open(t, dir).Append(notice("gate"))
	flush(guest)
	if doc := wantStatus(t, read(t, dir), report.StatusRunning); doc.Incarnation != guest.Incarnation() {
		t.Error("the folder is not the guest's")
	}
}

func TestAnEndedRunKeepsItsReportsAndLeavesADeletedFolderAlone(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	guest := running(t, dir)
	guest.Append(killed)
	guest.ReleaseRunLock()
	testenv.Must(t, os.RemoveAll(dir))
	wantSeqs(t, guest, 1, 2, 3)
	undelivered := guest.Undelivered()
	guest.MarkSent()
	guest.SetAcked(testHub, 3)
	if _, err := os.Stat(dir); err == nil || !undelivered || guest.Undelivered() {
		t.Errorf("the folder is back (%v), or the acknowledgement changed nothing", err)
	}
}

func TestSandbox(t *testing.T) {
	host, _ := os.Hostname()
	daytona := map[string]string{"DAYTONA_SANDBOX_ID": "abc"}
	if a, b := Sandbox(func(name string) string { return daytona[name] }), Sandbox(func(string) string { return "" }); a != "abc" || b != host {
		t.Errorf("got %q and %q", a, b)
	}
}
