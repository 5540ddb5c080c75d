package guest

import (
	"testing"

	"github.com/clawguest/clawguest/report"
)

func TestWhenAnUnwatchedEndIsPutDownToMemory(t *testing.T) {
	plain := memoryRecord{BootID: "b", Cgroup: 7, OOMKills: 2, LimitBytes: 1 << 30}
	group, risen, replaced := plain, plain, plain
	group.GroupKill, risen.OOMKills, replaced.Cgroup, replaced.OOMKills = true, 5, 8, 0
	pressed := report.Document{Conditions: []report.Failure{{Class: report.MemoryPressure}}}
	toolKilled := report.Document{LastFailure: &report.Failure{Class: report.ToolOOMKilled}}
	for name, c := range map[string]struct {
		then, now memoryRecord
		before    report.Document
		want      bool
	}{
		"a group kill, in a new container":    {group, replaced, report.Document{}, false},
		"pressure, and then a SIGTERM":        {group, replaced, report.Document{Conditions: pressed.Conditions, Warnings: []report.Note{{Code: "stopping"}}}, false},
		"a group kill, and the counter rose":  {group, risen, toolKilled, true},
		"a group kill, and it did not":        {group, plain, pressed, false},
		"pressure, in a new container":        {plain, replaced, pressed, true},
		"no sign, in a new container":         {plain, replaced, report.Document{}, false},
		"a rise that nothing reported":        {plain, risen, report.Document{}, true},
		"a rise that was a tool's":            {plain, risen, toolKilled, false},
		"a folder from a release without one": {loadMemoryRecord(t.TempDir()), risen, pressed, false},
	} {
		if got := c.then.suggestsOOM(c.now, c.before); got != c.want {
			t.Errorf("%s gives %t", name, got)
		}
	}
}
