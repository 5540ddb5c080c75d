package journal

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
)

// onChange waits for a status, and looks only when changes says to.
func onChange(t *testing.T, j source, changes <-chan struct{}, want report.Status) {
	t.Helper()
	for {
		select {
		case <-changes:
			if j.Document().Status == want {
				return
			}
		case <-time.After(testenv.Patience):
			t.Fatalf("no wake-up for %s; the status is %s", want, j.Document().Status)
		}
	}
}

func TestKilledGuestIsOfflineThoughItsAgentLives(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	j := read(t, dir)
	changes := j.Changes(t.Context())
	guest := spawn(t, dir, "guest")
	guest.expect(t, "<nil>")
	guest.expect(t, "<nil>")
	onChange(t, j, changes, report.StatusRunning)
	if err := hold(open(t, dir)); !errors.Is(err, ErrHeld) || !j.GuestRuns() {
		t.Fatalf("a second run got %v", err)
	}

	guest.kill()
	onChange(t, j, changes, report.StatusOffline)
	if doc := j.Document(); !doc.Terminal || !doc.LastSeen.Equal(all(t, j)[1].At) {
		t.Errorf("got %+v", doc)
	}
	testenv.Must(t, hold(open(t, dir)))
}

// The child also ends if a probe ever keeps it from the run lock.
func TestRunsThatEndWellAreNeverOffline(t *testing.T) {
	dir := t.TempDir()
	j := read(t, dir)
	spawn(t, dir, "runs")
	deadline := time.Now().Add(testenv.Patience)
	for done := false; !done; {
		if j.Document().Status == report.StatusOffline || time.Now().After(deadline) {
			t.Fatalf("the status was offline, or the runs ended, after %d reports", len(all(t, j)))
		}
		later, _ := j.After(600, 1)
		done = len(later) > 0
	}
}

func TestHeartbeatReachesOtherProcesses(t *testing.T) {
	dir := t.TempDir()
	guest, reader := running(t, dir), read(t, dir)
	guest.SetHeartbeat(report.Heartbeat{Memory: &report.Memory{UsedBytes: 7}})
	flush(guest)
	for _, j := range []source{guest, reader} {
		if memory := j.Document().Memory; memory == nil || memory.UsedBytes != 7 {
			t.Errorf("memory is %+v", memory)
		}
	}
	guest.Close()
	if doc := wantStatus(t, reader, report.StatusOffline); !doc.LastSeen.Equal(guest.heartbeat.At) {
		t.Errorf("last seen at %s, want the heartbeat's %s", doc.LastSeen, guest.heartbeat.At)
	}
	running(t, dir)
	if memory := reader.Document().Memory; memory != nil {
		t.Errorf("a new run shows the last one's %+v", memory)
	}
}

func TestReaderIsWokenWithoutPolling(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	guest := running(t, dir)
	reader := read(t, dir)
	reader.pollEvery = time.Hour
	changes := reader.Changes(t.Context())
	guest.SetLimit(2048)
	for range 30 {
		guest.Append(failure(report.DiskFull, ""))
		onChange(t, reader, changes, report.StatusDegraded)
		guest.Append(report.Report{Kind: report.KindRecovered, Recovery: &report.Recovery{Class: report.DiskFull}})
		onChange(t, reader, changes, report.StatusRunning)
	}
}

func TestChangesOutlastTheFolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	guest := running(t, dir)
	reader := read(t, dir)
	changes := reader.Changes(t.Context())
	testenv.Must(t, os.RemoveAll(dir))
	guest.Append(failure(report.DiskFull, ""))
	onChange(t, reader, changes, report.StatusDegraded)
	guest.Append(killed)
	onChange(t, reader, changes, report.StatusStopped)
}
