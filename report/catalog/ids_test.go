package catalog

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestEachCauseHasAnIDOfItsOwn(t *testing.T) {
	wellFormed, seen := regexp.MustCompile(`^[a-z][a-z0-9_]{0,62}$`), map[string]bool{}
	for _, c := range Causes() {
		if !wellFormed.MatchString(c.ID) || seen[c.ID] {
			t.Errorf("%q needs an id of its own, in lower case with underscores; it has %q", c.Sentence, c.ID)
		}
		seen[c.ID] = true
		if got := c.Failure(Facts{}).CauseID; got != c.ID {
			t.Errorf("the failure of %s has the id %q", c.ID, got)
		}
	}
}

// Hubs store ids, so an id keeps its class and reason for good.
func TestIDsDoNotChange(t *testing.T) {
	pinned, err := os.ReadFile("testdata/ids.txt")
	if err != nil {
		t.Fatal(err)
	}
	current := map[string]bool{}
	for _, c := range Causes() {
		current[fmt.Sprintf("%s %s/%s", c.ID, c.Class, c.Reason)] = true
	}
	for _, line := range strings.Split(strings.TrimSpace(string(pinned)), "\n") {
		if !current[line] {
			t.Errorf("the catalog no longer has %q", line)
		}
		delete(current, line)
	}
	for line := range current {
		t.Errorf("add this line to testdata/ids.txt: %s", line)
	}
}
