package guestlog

import (
	"bytes"
	"log"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clawguest/clawguest/testenv"
)

// direct writes with no queue, so that no line is dropped.
type direct struct{ *writer }

func (d direct) Write(p []byte) (int, error) {
	d.write(strings.TrimSpace(string(p)), time.Now())
	return len(p), nil
}

func TestFlushWaitsForTheLinesBeforeIt(t *testing.T) {
	dir := t.TempDir()
	Start(dir, "run")
	defer log.SetOutput(os.Stderr)
	log.Print("the last line")
	Flush()
	if content, _ := os.ReadFile(Path(dir)); !bytes.HasSuffix(content, []byte("the last line\n")) {
		t.Errorf("the log holds %q", content)
	}
}

func TestTheLogIsCappedAndKeepsItsNewestLines(t *testing.T) {
	dir := t.TempDir()
	logger := log.New(direct{&writer{path: Path(dir), name: "run"}}, "", 0)
	for i := range 400 {
		logger.Print("line ", i, " ", strings.Repeat("word ", 420))
	}
	logger.Print("the last line")
	var total int64
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		info, err := file.Info()
		testenv.Must(t, err)
		total += info.Size()
	}
	newest, _ := os.ReadFile(Path(dir))
	if len(files) != 2 || total > 2*(maxBytes+2*maxLine) || !bytes.HasSuffix(newest, []byte("run the last line\n")) {
		t.Errorf("%d files hold %d bytes", len(files), total)
	}
}

func TestARepeatedErrorIsLoggedOnceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		logger := log.New(direct{&writer{path: Path(dir), name: "run"}}, "", 0)
		for range 90 {
			logger.Print("cannot reach https://user:hunter2@hub.example.com")
			logger.Print("agent is running")
			time.Sleep(time.Second)
		}
		content, _ := os.ReadFile(Path(dir))
		if text := string(content); strings.Count(text, "cannot") != 2 || strings.Count(text, "running") != 90 || strings.Contains(text, "hunter2") {
			t.Errorf("the log is:\n%s", text)
		}
	})
}
