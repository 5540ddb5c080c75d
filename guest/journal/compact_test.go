package journal

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
)

const smallLimit = 16 << 10

func randomReport(random *rand.Rand) report.Report {
	class := []report.Class{report.DiskFull, report.ModelTimeout, report.MemoryPressure}[random.IntN(3)]
	note := &report.Note{Code: fmt.Sprint(random.IntN(3))}
	switch n := random.IntN(100); {
	case n < 1:
		return started
	case n < 2:
		return killed
	case n < 5:
		return failure(class, "")
	case n < 10:
		return report.Report{Kind: report.KindRecovered, Recovery: &report.Recovery{Class: class}}
	case n < 20:
		return ready
	case n < 35:
		return report.Report{Kind: report.KindWarning, Warning: note}
	case n < 50:
		return report.Report{Kind: report.KindWarningCleared, Warning: note}
	default:
		return notice("filler")
	}
}

func TestCompactionKeepsTheStatusAndUnsentFailures(t *testing.T) {
	for seed := range uint64(3) {
		random := rand.New(rand.NewPCG(seed, 0))
		dir := t.TempDir()
		j, reader := running(t, dir), read(t, dir)
		j.SetLimit(smallLimit)
		var whole report.Fold
		var unsent []uint64
		for i := range 600 {
			j.Append(randomReport(random))
			flush(j)
			added, err := reader.After(whole.Seq(), 0)
			testenv.Must(t, err)
			for _, r := range added {
				whole.Apply(r)
				if r.Failure != nil {
					unsent = append(unsent, r.Seq)
				}
			}
			// The reader decodes only the latest run, and the guest folds each report as it comes.
			doc := []source{reader, j}[random.IntN(2)].Document()
			got, _ := json.Marshal(doc)
			want, _ := json.Marshal(whole.Document("c1", report.Presence{Alive: true, LastSeen: doc.LastSeen}))
			if size := fileSize(t, j.folder.path(FileName)); string(got) != string(want) || size > smallLimit || whole.Seq() != uint64(i+3) {
				t.Fatalf("seed %d, seq %d, %d bytes:\n got %s\nwant %s", seed, whole.Seq(), size, got, want)
			}
			if i%200 == 199 {
				kept := all(t, reader)
				for _, seq := range unsent {
					if !slices.ContainsFunc(kept, func(r report.Report) bool { return r.Seq == seq }) {
						t.Fatalf("seed %d: unsent failure %d is gone", seed, seq)
					}
				}
				j.SetAcked(testHub, whole.Seq())
				unsent = nil
			}
		}
	}
}

func TestTooManyUnsentFailuresKeepTheFirstAndTheLatest(t *testing.T) {
	blocker := filepath.Join(t.TempDir(), "file")
	testenv.Must(t, os.WriteFile(blocker, nil, 0o600))
	for name, dir := range map[string]string{"on disk": t.TempDir(), "in memory": blocker} {
		j := running(t, dir)
		j.SetLimit(smallLimit)
		for batch := range 20 {
			var reports []report.Report
			for i := range 10 {
				reports = append(reports, failure(report.ModelError, fmt.Sprint(10*batch+i)))
			}
			j.Append(reports...)
		}
		wantStatus(t, j, report.StatusDegraded)
		kept := all(t, j)[2:]
		if len(kept) < 20 || len(kept) > 80 || kept[0].Failure.Message != "0" {
			t.Fatalf("%s: %d failures are kept, from %s", name, len(kept), kept[0].Failure.Message)
		}
		for i, r := range kept[1:] {
			if want := fmt.Sprint(201 - len(kept) + i); r.Failure.Message != want {
				t.Fatalf("%s: failure %s is kept in place of %s", name, r.Failure.Message, want)
			}
		}
	}
}

func TestCompactionKeepsUnknownFields(t *testing.T) {
	j := open(t, t.TempDir())
	j.Append(started, ready)
	j.SetLimit(smallLimit)
	line := fmt.Sprintf(`{"v":1,"seq":3,"incarnation":%q,"kind":"warning","warning":{"code":"x"},"later":true}`+"\n", j.Incarnation())
	appendRaw(t, j.folder.path(FileName), line)
	for range 300 {
		j.Append(notice("filler"))
	}
	if data, _ := os.ReadFile(j.folder.path(FileName)); !strings.Contains(string(data), line) || len(data) > smallLimit {
		t.Errorf("the line is gone, or nothing was compacted:\n%s", data)
	}
}

func TestCompactionKeepsTheRecoveryFromADeliveredFailure(t *testing.T) {
	dir := t.TempDir()
	guest := running(t, dir)
	guest.Append(failure(report.DiskFull, ""))
	told := all(t, guest)
	guest.SetAcked(testHub, 3)
	guest.Append(report.Report{Kind: report.KindRecovered, Recovery: &report.Recovery{Class: report.DiskFull}})

	// These unsent failures crowd out the one that was sent.
	guest.SetLimit(smallLimit)
	for range 200 {
		guest.Append(failure(report.ModelError, ""), report.Report{Kind: report.KindRecovered, Recovery: &report.Recovery{Class: report.ModelError}})
	}
	rest, err := guest.After(3, 0)
	testenv.Must(t, err)
	var atHub report.Fold
	for _, r := range append(told, rest...) {
		atHub.Apply(r)
	}
	if doc := atHub.Document("c1", report.Presence{Alive: true}); doc.Status != report.StatusRunning || len(rest) > 200 {
		t.Errorf("after %d more reports the hub says %s", len(rest), doc.Status)
	}
}
