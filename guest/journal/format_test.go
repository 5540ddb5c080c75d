package journal

import (
	"bytes"
	"os"
	"reflect"
	"testing"
	"testing/iotest"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
)

// testdata/v1 is frozen: every later release must read it as it is.
func TestFormat1StillOpens(t *testing.T) {
	dir := t.TempDir()
	testenv.Must(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	j := openAs(t, dir, Options{Sandbox: "sandbox-1"})
	testenv.Must(t, j.Err())
	wantSeqs(t, j, 1, 2, 3, 4, 5)
	doc := wantStatus(t, j, report.StatusStopped)
	if doc.ID != "c1" || doc.Failure.Class != report.OOMKilled || *doc.Failure.Evidence.OOMKills != 1 ||
		*doc.Run.ExitCode != 137 || doc.Checks[0].Name != "repo acme/api" || doc.LastSeen.Minute() != 9 || j.Acked(testHub) != 4 {
		t.Errorf("got %+v, acked to %d", doc, j.Acked(testHub))
	}
	counter, err := openCounter(j.folder.path(counterName))
	testenv.Must(t, err)
	defer counter.close()
	if boot, slots, err := counter.read(); boot != "5d1c0f0e-7a51-4a0b-9a53-0c6f3f1b2e77" || slots != [2]uint64{2, 5} {
		t.Errorf("the counter holds %q, %v, %v", boot, slots, err)
	}
}

func TestNewerFormatIsNamedAndLeftAlone(t *testing.T) {
	for _, name := range []string{logName, identityName} {
		for _, options := range []Options{here, {ID: "c2", Sandbox: "sandbox-2"}} {
			old := running(t, t.TempDir())
			old.Close()
			const newer = `{"v":2,"seq":"of another type"}` + "\n"
			testenv.Must(t, os.WriteFile(old.folder.path(name), []byte(newer), 0o600))

			j := openAs(t, string(old.folder), options)
			wantErr(t, j.Err(), "upgrade clawguest")
			_, err := j.After(0, 0)
			wantErr(t, err, "format 2")

			testenv.Must(t, hold(j))
			j.Append(started, ready)
			j.Append(killed)
			wantErr(t, j.Err(), "upgrade clawguest")
			wantStatus(t, j, report.StatusStopped)
			wantSeqs(t, j, 1, 2, 3)
			j.Close()
			if data, _ := os.ReadFile(j.folder.path(name)); string(data) != newer {
				t.Errorf("%s now holds %s", name, data)
			}
		}
	}
}

func FuzzLines(f *testing.F) {
	fixture, err := os.ReadFile("testdata/v1/" + logName)
	testenv.Must(f, err)
	for _, seed := range []string{string(fixture), "", "\n\n", "\x00\x00", `{"v":1,"seq":`, `{"v":9}` + "\n", `{"v":1,"seq":18446744073709551615}` + "\n"} {
		f.Add([]byte(seed))
	}
	want := report.Report{Seq: 7, Incarnation: "a", Kind: report.KindNotice, Notice: &report.Note{Code: "c"}}
	good, err := encodeLine(want)
	testenv.Must(f, err)
	f.Fuzz(func(t *testing.T, damage []byte) {
		data := bytes.Join([][]byte{damage, append(bytes.Clone(good), "torn"...)}, []byte("\n"))
		var last report.Report
		var fold report.Fold
		done, err := eachLine(iotest.HalfReader(bytes.NewReader(data)), func(line []byte, offset int64) {
			if !bytes.HasPrefix(data[offset:], line) || bytes.IndexByte(line, '\n') != len(line)-1 {
				t.Fatalf("%q is not the line at %d", line, offset)
			}
			last, _ = decodeLine(line)
			fold.Apply(last)
		})
		if err != nil || string(data[done:]) != "torn" || !reflect.DeepEqual(last, want) {
			t.Fatalf("the line after the damage read as %+v, leaving %q (%v)", last, data[done:], err)
		}
		if fold.Document("c1", report.Presence{}).Status == "" {
			t.Fatal("the lines fold to no status")
		}
	})
}
