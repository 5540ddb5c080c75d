package journal

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
)

func TestReadingCreatesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	j, reader := open(t, dir), read(t, dir)
	reader.Changes(t.Context())
	j.Append()
	for _, s := range []source{j, reader} {
		wantSeqs(t, s)
		if doc := wantStatus(t, s, report.StatusIdle); doc.ID != "c1" || doc.Incarnation != "" || s.Err() != nil {
			t.Errorf("got %+v and error %v", doc, s.Err())
		}
	}
	if reader.GuestRuns() || j.Acked(testHub) != 0 {
		t.Error("an empty folder has a guest or a cursor")
	}
	j.Close()
	if _, err := os.Stat(dir); err == nil {
		t.Error("the folder was made")
	}
}

func TestAFailureIsSyncedAndANoticeIsNot(t *testing.T) {
	for _, asGuest := range []bool{false, true} {
		j := open(t, t.TempDir())
		var synced []string
		j.store.sync = func(file *os.File) error {
			content, err := os.ReadFile(file.Name())
			synced = append(synced, string(content))
			return err
		}
		j.Append(started)
		if asGuest {
			testenv.Must(t, hold(j))
		}
		j.Append(notice("no failure"))
		j.Append(killed)
		j.Close()
		if len(synced) != 1 || !strings.Contains(synced[0], string(report.OOMKilled)) {
			t.Errorf("as a guest (%t) it synced %q", asGuest, synced)
		}
	}
}

func TestAStuckDiskBlocksNoGuest(t *testing.T) {
	dir := t.TempDir()
	j := open(t, dir)
	stuck, freed := make(chan struct{}), make(chan struct{})
	j.store.sync = func(*os.File) error {
		close(stuck)
		<-freed
		return nil
	}
	testenv.Must(t, hold(j))
	j.Append(started, ready, failure(report.DiskFull, ""))
	<-stuck

	j.Append(notice("meanwhile"))
	j.SetHeartbeat(report.Heartbeat{})
	j.MarkSent()
	j.SetAcked(testHub, 4)
	wantSeqs(t, j, 1, 2, 3, 4)
	wantStatus(t, j, report.StatusDegraded)
	if j.Save() || j.Sent() != 4 {
		t.Errorf("the folder counts as whole, or the mark is %d", j.Sent())
	}
	close(freed)
	j.Close()
	wantSeqs(t, read(t, dir), 1, 2, 3, 4)
}

func TestAppendStampsAndKeepsFilesPrivate(t *testing.T) {
	existing := t.TempDir()
	testenv.Must(t, os.Chmod(existing, 0o755))
	for _, dir := range []string{filepath.Join(t.TempDir(), "new", "state"), existing} {
		j := running(t, dir)
		j.Append(killed)
		j.SetAcked(testHub, 1)
		j.SetHeartbeat(report.Heartbeat{})
		flush(j)
		got, err := read(t, dir).After(1, 5)
		testenv.Must(t, err)
		if last := got[1]; len(got) != 2 || last.Seq != 3 || last.Incarnation != j.Incarnation() ||
			last.At.IsZero() || last.At.Location() != time.UTC || !last.Failure.At.Equal(last.At) {
			t.Errorf("got %+v", got)
		}
		if one, _ := j.After(0, 1); len(one) != 1 || one[0].Seq != 1 {
			t.Errorf("a limit of 1 gave %+v", one)
		}
		if !killed.Failure.At.IsZero() {
			t.Error("the caller's failure was changed")
		}
		paths, _ := filepath.Glob(dir + "/*")
		for _, path := range append(paths, dir) {
			if info, err := os.Stat(path); err != nil || info.Mode()&0o077 != 0 {
				t.Errorf("%s is open to others (%v)", path, err)
			}
		}
	}
}

func TestConcurrentWritersTakeEverySeqOnce(t *testing.T) {
	const writers, each = 3, 150
	dir := t.TempDir()
	j := open(t, dir)
	var group sync.WaitGroup
	for w := range writers {
		process := spawn(t, dir, "append", fmt.Sprint("process", w), fmt.Sprint(each), "1048576")
		group.Go(func() { process.rest() })
		group.Go(func() {
			for i := range each {
				j.Append(notice("goroutine%d %d", w, i))
			}
		})
	}
	group.Wait()
	reports, next := all(t, read(t, dir)), map[string]int{}
	for i, r := range reports {
		writer, number, _ := strings.Cut(r.Notice.Code, " ")
		if r.Seq != uint64(i+1) || number != fmt.Sprint(next[writer]) {
			t.Fatalf("report %d is seq %d, %q", i+1, r.Seq, r.Notice.Code)
		}
		next[writer]++
	}
	if len(reports) != 2*writers*each {
		t.Errorf("%d reports, want %d", len(reports), 2*writers*each)
	}
}

// The limit is small, so that some of the kills land in a compaction.
func TestKilledWritersNeverShareASeq(t *testing.T) {
	dir := t.TempDir()
	first := running(t, dir)
	first.Close()
	random := rand.New(rand.NewPCG(1, 2))
	owner := map[string]string{}
	for round := range 12 {
		var writers []child
		for w := range 2 {
			writers = append(writers, spawn(t, dir, "append", fmt.Sprint(round, "-", w), "1000000", "16384"))
		}
		for _, w := range writers {
			_, _ = w.stdout.Peek(1)
		}
		time.Sleep(time.Duration(random.IntN(30_000)) * time.Microsecond)
		for _, w := range writers {
			testenv.Must(t, w.Process.Kill())
			for _, line := range w.rest() {
				fields := strings.SplitN(line, " ", 3)
				if other, taken := owner[fields[1]]; taken || fields[0] != first.Incarnation() {
					t.Fatalf("%q clashes with %q", line, other)
				}
				owner[fields[1]] = fields[2]
			}
		}
		open(t, dir).Append(notice("last"))
		reader := read(t, dir)
		wantStatus(t, reader, report.StatusOffline)
		if reports := all(t, reader); reports[len(reports)-1].Notice.Code != "last" {
			t.Fatalf("the journal ends with %+v", reports[len(reports)-1])
		}
	}
	if len(owner) < 24 {
		t.Errorf("only %d reports were written", len(owner))
	}
}

func TestNobodyWritesBesideAGuest(t *testing.T) {
	dir := t.TempDir()
	guest := running(t, dir)
	before := guest.folder.stamps()
	for destination, sendable := range map[string]int{testHub: 0, "https://another": 2} {
		other := openAs(t, dir, Options{Sandbox: here.Sandbox, Destination: destination})
		if err := other.Record(notice("gate")); !errors.Is(err, ErrHeld) || other.Fork(other.Incarnation()) {
			t.Errorf("a command's report gives %v, or it could fork", err)
		}
		other.MarkSent()
		other.SetAcked(destination, 2)
		if got := len(all(t, other)); got != sendable {
			t.Errorf("a command may send %d reports to %s, want %d", got, destination, sendable)
		}
	}
	if !maps.Equal(before, guest.folder.stamps()) {
		t.Error("a command changed a file")
	}
}

func TestTornLineCostsOnlyItself(t *testing.T) {
	for _, torn := range []string{
		`{"v":1,"seq":3,"incar`, `{"v":1,"seq":3,"incarnation":"ID","run":{}`, "\x00\x00\x00", "not json\n", strings.Repeat("x", maxLine+1),
	} {
		dir := t.TempDir()
		guest := running(t, dir)
		guest.Close()
		appendRaw(t, guest.folder.path(FileName), strings.Replace(torn, "ID", guest.Incarnation(), 1))
		wantSeqs(t, read(t, dir), 1, 2)
		open(t, dir).Append(killed)
		reader := read(t, dir)
		wantSeqs(t, reader, 1, 2, 3)
		wantStatus(t, reader, report.StatusStopped)
		testenv.Must(t, reader.Err())
	}
}

func TestTheSeqsOfLostLinesAreUsedAgainOnlyIfNeverSent(t *testing.T) {
	for _, sent := range []bool{false, true} {
		dir := t.TempDir()
		first := open(t, dir)
		first.Append(killed)
		size, incarnation := fileSize(t, first.folder.path(FileName)), first.Incarnation()
		first.Append(notice("lost"))
		if sent {
			first.MarkSent()
		}
		testenv.Must(t, os.Truncate(first.folder.path(FileName), size))
		second := open(t, dir)
		second.Append(notice("next"))
		wantSeqs(t, second, 1, 2)
		if doc := second.Document(); (doc.Incarnation != incarnation) != sent || doc.Failure == nil {
			t.Errorf("after losing a report that was sent (%t), incarnation %s is followed by %+v", sent, incarnation, doc)
		}
	}
}

func TestOversizedReportIsRefusedAlone(t *testing.T) {
	j := open(t, t.TempDir())
	j.Append(notice("%s", strings.Repeat("x", maxLine)), notice("small"))
	if got := all(t, j); len(got) != 1 || got[0].Notice.Code != "small" {
		t.Errorf("the journal has %d reports", len(got))
	}
}

func TestUnusableFolderGivesAnIncarnationInMemory(t *testing.T) {
	blocker := filepath.Join(t.TempDir(), "file")
	testenv.Must(t, os.WriteFile(blocker, nil, 0o600))
	dir := filepath.Join(blocker, "state")
	guest := running(t, dir)
	guest.SetAcked(testHub, 2)
	wantErr(t, guest.Err(), "not a directory")
	wantStatus(t, guest, report.StatusRunning)
	wantSeqs(t, guest, 1, 2)
	incarnation := guest.Incarnation()

	testenv.Must(t, os.Remove(blocker))
	reader := open(t, dir)
	awaitRunning(t, reader)
	testenv.Eventually(t, guest.Err)
	if reader.Incarnation() != incarnation || guest.Acked(testHub) != 2 {
		t.Errorf("incarnation %s acked to %d, want %s to 2", reader.Incarnation(), guest.Acked(testHub), incarnation)
	}
}

func TestCursors(t *testing.T) {
	dir := t.TempDir()
	one, other := open(t, dir), open(t, dir)
	one.Append(started, ready)
	const secretHub = "https://user:hunter2@127.0.0.1"
	for _, seq := range []uint64{2, 1, 0, 2} {
		one.SetAcked(testHub, seq)
		other.SetAcked(secretHub, 7)
		if got := open(t, dir); got.Acked(testHub) != seq || got.Acked(secretHub) != 7 {
			t.Fatalf("got %d and %d, want %d and 7", got.Acked(testHub), got.Acked(secretHub), seq)
		}
	}
	for i := range 100 {
		one.SetAcked(fmt.Sprint(secretHub, i), 1)
	}
	if data, _ := os.ReadFile(one.folder.path(ackedName)); len(data) > 512 || strings.Contains(string(data), "hunter2") {
		t.Errorf("stored: %s", data)
	}
}

func BenchmarkAppend(b *testing.B) {
	j := running(b, b.TempDir())
	b.ReportAllocs()
	for b.Loop() {
		j.Append(notice("retry"))
	}
	testenv.Must(b, j.Err())
}

func BenchmarkStatusAfterManyRuns(b *testing.B) {
	guest := running(b, b.TempDir())
	for guest.size < defaultLimit-1024 {
		guest.Append(started, ready)
	}
	flush(guest)
	for b.Loop() {
		wantStatus(b, NewReader(string(guest.folder), here), report.StatusRunning)
	}
}
