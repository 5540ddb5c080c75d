package journal

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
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

func TestAppendThenCallsBackWithTheReportsReadable(t *testing.T) {
	j := running(t, t.TempDir())
	before := len(all(t, j))
	var seen int
	j.AppendThen(func() { seen = len(all(t, j)) }, killed)
	if seen != before+1 {
		t.Errorf("the callback saw %d reports, want %d", seen, before+1)
	}
}

func TestAppendStampsAndKeepsFilesPrivate(t *testing.T) {
	existing := t.TempDir()
	testenv.Must(t, os.Chmod(existing, 0o755))
	for _, dir := range []string{filepath.Join(t.TempDir(), "new", "state"), existing} {
		j := running(t, dir)
		j.Append(killed)
		j.SetAcked(testHub, 1)
		j.SetHeartbeat(report.Heartbeat{})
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
	guest := running(t, dir)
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
				if other, taken := owner[fields[1]]; taken || fields[0] != guest.Incarnation() {
					t.Fatalf("%q clashes with %q", line, other)
				}
				owner[fields[1]] = fields[2]
			}
		}
		guest.Append(notice("guest"))
		reader := read(t, dir)
		wantStatus(t, reader, report.StatusRunning)
		if reports := all(t, reader); reports[len(reports)-1].Notice.Code != "guest" {
			t.Fatalf("the journal ends with %+v", reports[len(reports)-1])
		}
	}
	if len(owner) < 24 {
		t.Errorf("only %d reports were written", len(owner))
	}
}

func TestStoppedWriterDoesNotHoldUpTheGuest(t *testing.T) {
	dir := t.TempDir()
	guest := running(t, dir)
	guest.lockTimeout = time.Millisecond
	stalled := spawn(t, dir, "stall")
	stalled.expect(t, "stalled")
	testenv.Must(t, stalled.Process.Signal(syscall.SIGSTOP))

	guest.Append(killed)
	testenv.Must(t, guest.Err())
	wantStatus(t, read(t, dir), report.StatusStopped)
	wantSeqs(t, guest, 1, 2, 3, 5)

	other := open(t, dir)
	other.lockTimeout = time.Millisecond
	other.Append(notice("other"))
	wantErr(t, other.Err(), "keeps the writers' lock")
	if other.Incarnation() != guest.Incarnation() {
		t.Error("a command forked beside the running guest")
	}

	testenv.Must(t, stalled.Process.Signal(syscall.SIGCONT))
	testenv.Must(t, stalled.stdin.Close())
	stalled.rest()
	testenv.Eventually(t, other.Err)
	wantSeqs(t, guest, 1, 2, 3, 4, 5, 6, 7)
	if later, _ := guest.After(5, 0); later[0].Notice.Code != "late" || later[1].Notice.Code != "other" {
		t.Errorf("a receiver at seq 5 gets %+v", later)
	}
}

func TestTornLineCostsOnlyItself(t *testing.T) {
	for _, torn := range []string{`{"v":1,"seq":3,"incar`, "\x00\x00\x00", "not json\n", strings.Repeat("x", maxLine+1)} {
		dir := t.TempDir()
		guest := running(t, dir)
		appendRaw(t, guest.folder.path(logName), torn)
		wantSeqs(t, read(t, dir), 1, 2)
		guest.Append(killed)
		reader := read(t, dir)
		wantSeqs(t, reader, 1, 2, 3)
		wantStatus(t, reader, report.StatusStopped)
		testenv.Must(t, reader.Err())
	}
}

func TestLostLinesDoNotFreeTheirSeqs(t *testing.T) {
	dir := t.TempDir()
	first := open(t, dir)
	first.bootID = func() string { return "boot-1" }
	first.Append(notice("kept"))
	size := sizeOf(t, first.folder.path(logName))
	counter, err := os.ReadFile(first.folder.path(counterName))
	testenv.Must(t, err)
	first.Append(notice("sent"), notice("sent"))

	testenv.Must(t, os.Truncate(first.folder.path(logName), size))
	first.Append(notice("after a truncation"))
	wantSeqs(t, first, 1, 4)

	// A power cut takes the counter back as well.
	testenv.Must(t, os.Truncate(first.folder.path(logName), size))
	testenv.Must(t, os.WriteFile(first.folder.path(counterName), counter, 0o600))
	second := open(t, dir)
	second.bootID = func() string { return "boot-2" }
	second.Append(notice("after a power cut"))
	second.Append(notice("next"))
	wantSeqs(t, second, 1, syncStride+1, syncStride+2)
	if second.Incarnation() != first.Incarnation() {
		t.Error("a new boot changed the incarnation")
	}
}

func TestOversizedReportIsRefusedAlone(t *testing.T) {
	j := open(t, t.TempDir())
	j.Append(notice("%s", strings.Repeat("x", maxLine)), notice("small"))
	wantErr(t, j.Err(), "a notice report was dropped")
	wantSeqs(t, j, 2)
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
	reader.Append(notice("gate"))
	wantSeqs(t, guest, 1, 2, 3)
	testenv.Must(t, guest.Err())
	if reader.Incarnation() != incarnation || guest.Acked(testHub) != 2 {
		t.Errorf("incarnation %s acked to %d, want %s to 2", reader.Incarnation(), guest.Acked(testHub), incarnation)
	}
}

func TestGuestThatCannotClaimASeqCarriesItsStatusOver(t *testing.T) {
	dir := t.TempDir()
	guest := running(t, dir)
	guest.retryAfter = time.Hour
	before := guest.Incarnation()
	readOnly, err := os.Open(guest.folder.path(counterName))
	testenv.Must(t, err)
	guest.counter.close()
	guest.counter.file = readOnly

	guest.Append(failure(report.DiskFull, ""))
	if doc := wantStatus(t, guest, report.StatusDegraded); doc.Incarnation == before {
		t.Error("seqs that the folder knows nothing of were taken in its incarnation")
	}
	wantSeqs(t, guest, 1, 2, 3)
}

func TestCursors(t *testing.T) {
	dir := t.TempDir()
	guest, other := running(t, dir), open(t, dir)
	const secretHub = "https://user:hunter2@127.0.0.1"
	for _, seq := range []uint64{2, 1, 0, 2} {
		guest.SetAcked(testHub, seq)
		other.SetAcked(secretHub, 7)
		if other.Acked(testHub) != seq || guest.Acked(secretHub) != 7 {
			t.Fatalf("got %d and %d, want %d and 7", other.Acked(testHub), guest.Acked(secretHub), seq)
		}
	}
	for i := range 100 {
		guest.SetAcked(fmt.Sprint(secretHub, i), 1)
	}
	if data, _ := os.ReadFile(guest.folder.path(ackedName)); len(data) > 512 || strings.Contains(string(data), "hunter2") {
		t.Errorf("stored: %s", data)
	}
}

func BenchmarkAppend(b *testing.B) {
	for name, r := range map[string]report.Report{"notice": notice("retry"), "synced_failure": killed} {
		b.Run(name, func(b *testing.B) {
			j := running(b, b.TempDir())
			b.ReportAllocs()
			for b.Loop() {
				j.Append(r)
			}
			testenv.Must(b, j.Err())
		})
	}
}

func BenchmarkDocumentOfAFullJournal(b *testing.B) {
	guest := running(b, b.TempDir())
	for sizeOf(b, guest.folder.path(logName)) < guest.limit-1024 {
		guest.Append(ready)
	}
	for b.Loop() {
		reader := NewReader(string(guest.folder), here)
		wantStatus(b, reader, report.StatusRunning)
		reader.Close()
	}
}
