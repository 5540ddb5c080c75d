package testenv

import (
	"os"
	"path/filepath"
	"testing"
)

// raceLog is the name, in a home, of the race detector's reports. It adds a dot and the pid.
const raceLog = ".race"

// RaceOptions is a variable that makes a program built with -race write its reports
// into a [ScratchHome], where they fail the test. A detached guest has no stderr for them.
func RaceOptions(home string) string {
	return "GORACE=atexit_sleep_ms=0 log_path='" + filepath.Join(home, raceLog) + "'"
}

// failOnRaces fails the test with each race report in home.
func failOnRaces(t testing.TB, home string) {
	paths, _ := filepath.Glob(filepath.Join(home, raceLog+".*"))
	for _, path := range paths {
		text, err := os.ReadFile(path)
		Must(t, err)
		t.Errorf("a program that the test ran has a data race:\n%s", text)
	}
}
