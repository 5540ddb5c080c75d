package wrapper

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/testenv"
)

var someRecord = record{Name: "agent", ID: proc.ID{PID: 412, Started: 9}, Mark: "M", Since: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)}

// formatV1 is someRecord in version 1 of the format.
func formatV1() string {
	return `{"version":1,"boot_id":"` + proc.BootID() + `","processes":[{"name":"agent","pid":412,"started":9,"mark":"M","since":"2026-01-02T03:04:05Z"}]}`
}

func load(t *testing.T, dir string) *Records {
	t.Helper()
	records, err := LoadRecords(dir)
	testenv.Must(t, err)
	return records
}

func fileOf(records *Records) string {
	content, _ := os.ReadFile(records.path)
	return string(content)
}

func TestRecordsKeepFormatV1(t *testing.T) {
	dir := t.TempDir()
	records := load(t, dir)
	records.put(someRecord)
	equal(t, "the file", fileOf(records), formatV1())
	got, _ := load(t, dir).get("agent")
	equal(t, "the record read back", got, someRecord)
}

func TestRestoreWritesOnlyWhenTheFileDiffers(t *testing.T) {
	records := load(t, t.TempDir())
	records.put(someRecord)
	before, err := os.Stat(records.path)
	testenv.Must(t, err)
	records.Restore()
	after, err := os.Stat(records.path)
	testenv.Must(t, err)
	equal(t, "an intact file being left alone", os.SameFile(before, after), true)

	testenv.Must(t, os.Remove(records.path))
	records.Restore()
	equal(t, "a deleted file", fileOf(records), formatV1())
	testenv.Must(t, os.Truncate(records.path, 10))
	records.Restore()
	equal(t, "a truncated file", fileOf(records), formatV1())

	records.remove(someRecord)
	testenv.Must(t, os.WriteFile(records.path, []byte(formatV1()), 0o600))
	records.Restore()
	equal(t, "a file that was rolled back", fileOf(records), "")
}

func TestRestoreRetriesAFailedWriteAndMakesNoFolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	records := load(t, dir)
	records.put(someRecord)
	records.Restore()
	_, err := os.Stat(dir)
	equal(t, "the folder being missing", errors.Is(err, fs.ErrNotExist), true)
	testenv.Must(t, os.Mkdir(dir, 0o700))
	records.Restore()
	equal(t, "the file", fileOf(records), formatV1())
}

func TestALateRemovalSparesANewerProcess(t *testing.T) {
	records, older := load(t, t.TempDir()), someRecord
	older.PID--
	records.put(someRecord)
	records.remove(older)
	equal(t, "the file", fileOf(records), formatV1())
}
