package journal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"regexp"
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
}

// Each folder of testdata that is named for a commit has a state folder that its program wrote,
// with a hub for the first runs, and what its `status --json` and `reports` printed then.
func TestReleasedFoldersOpenWhole(t *testing.T) {
	for _, release := range []string{"testdata/eb40546", "testdata/1b7c69b"} {
		dir := t.TempDir()
		testenv.Must(t, os.CopyFS(dir, os.DirFS(release+"/state")))
		// A copy starts a new incarnation, so this makes it pass for the original.
		j := open(t, dir)
		stored, err := os.ReadFile(j.folder.path(identityName))
		testenv.Must(t, err)
		stored = regexp.MustCompile(`\d+@[\d.]+`).ReplaceAll(stored, []byte(fileID(j.folder.path(markName))))
		testenv.Must(t, os.WriteFile(j.folder.path(identityName), stored, 0o600))

		want, wantReports := decodeAll[report.Document](t, release+"/status.json")[0], decodeAll[report.Report](t, release+"/reports.jsonl")
		got := read(t, dir).Document()
		if got.ID != want.ID || got.Incarnation != want.Incarnation || got.Status != want.Status || !got.LastSeen.Equal(want.LastSeen) ||
			!reflect.DeepEqual([]any{got.Run, got.Checks, got.Processes, got.LastFailure}, []any{want.Run, want.Checks, want.Processes, want.LastFailure}) {
			t.Errorf("%s has the status\n%+v, want\n%+v", release, got, want)
		}
		acked := j.Acked(testHub)
		if acked == 0 || acked >= uint64(len(wantReports)) || j.Sent() != acked {
			t.Errorf("%s is sent up to %d, and acknowledged up to %d of %d", release, j.Sent(), acked, len(wantReports))
		}
		testenv.Must(t, hold(j))
		j.Append(started)
		j.Close()
		reports := all(t, read(t, dir))
		if last := len(reports) - 1; !reflect.DeepEqual(reports[:last], wantReports) || reports[last].Incarnation != want.Incarnation || j.Acked(testHub) != acked {
			t.Errorf("after a new run, %s has %d reports in incarnation %s", release, len(reports), reports[last].Incarnation)
		}
	}
}

func decodeAll[T any](t *testing.T, path string) (values []T) {
	content, err := os.ReadFile(path)
	testenv.Must(t, err)
	for line := range bytes.Lines(content) {
		var value T
		testenv.Must(t, json.Unmarshal(line, &value))
		values = append(values, value)
	}
	return values
}

func TestLinesOutOfOrderAreSorted(t *testing.T) {
	j := open(t, t.TempDir())
	j.Append(started)
	for _, seq := range []int{3, 2, 3} {
		appendRaw(t, j.folder.path(FileName), fmt.Sprintf(`{"v":1,"seq":%d,"incarnation":%q,"kind":"notice"}`+"\n", seq, j.Incarnation()))
	}
	j.Append(ready)
	wantSeqs(t, j, 1, 2, 3, 4)
}

func TestNewerFormatIsNamedAndLeftAlone(t *testing.T) {
	for _, name := range []string{FileName, identityName} {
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
	fixture, err := os.ReadFile("testdata/v1/" + FileName)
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
		torn, err := eachLine(iotest.HalfReader(bytes.NewReader(data)), func(line []byte) {
			if bytes.IndexByte(line, '\n') != len(line)-1 {
				t.Fatalf("%q is not one line", line)
			}
			_, _, identifyErr := identify(line)
			var decodeErr error
			last, decodeErr = decodeLine(line)
			if decodeErr == nil && identifyErr != nil {
				t.Fatalf("%q can be decoded and not identified", line)
			}
			fold.Apply(last)
		})
		if err != nil || !torn || !reflect.DeepEqual(last, want) {
			t.Fatalf("the line after the damage read as %+v (%v)", last, err)
		}
		if fold.Document("c1", report.Presence{}).Status == "" {
			t.Fatal("the lines fold to no status")
		}
	})
}
