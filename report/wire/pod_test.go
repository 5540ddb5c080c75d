package wire_test

import (
	"strings"
	"testing"

	"github.com/clawguest/clawguest/report/wire"
)

func TestEachPodHasAnIDOfItsOwnWithRoomForASuffix(t *testing.T) {
	if got := wire.PodID("team-a", "agent-0"); got != "team-a.agent-0" {
		t.Errorf("the id is %s", got)
	}
	seen := map[string]bool{}
	for _, namespace := range []string{"a", "b", strings.Repeat("n", 63)} {
		for length := range 253 {
			for _, last := range []string{"x", "y"} {
				id := wire.PodID(namespace, strings.Repeat("p", length)+last)
				if err := wire.CheckName(id + "~10000"); err != nil || seen[id] || !strings.HasPrefix(id, namespace+".") {
					t.Fatalf("%s is a repeat, is in another namespace, or is refused: %v", id, err)
				}
				seen[id] = true
			}
		}
	}
}
