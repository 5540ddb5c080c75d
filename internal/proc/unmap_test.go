package proc

import (
	"slices"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/testenv"
)

const someMappings = `00400000-00900000 r-xp 00000000 fe:00 12   /bin/guest
Anonymous:             0 kB
00900000-00a00000 r--p 00500000 fe:00 12   /bin/guest
Anonymous:             8 kB
00a00000-00b00000 rw-p 00600000 fe:00 12   /bin/guest
Anonymous:             0 kB
00b00000-00c00000 r--p 00000000 00:00 0
Anonymous:             0 kB
`

func TestOnlyUnchangedPagesOfTheProgramAreUnmapped(t *testing.T) {
	if spans := cleanSpans(someMappings, "/bin/guest"); !slices.Equal(spans, [][2]uintptr{{0x400000, 0x900000}}) {
		t.Errorf("the spans are %x", spans)
	}
	testenv.Must(t, UnmapProgram())
}

func FuzzCleanSpans(f *testing.F) {
	f.Add(someMappings)
	f.Fuzz(func(t *testing.T, smaps string) {
		if len(cleanSpans(smaps, "/bin/guest")) > strings.Count(smaps, "Anonymous:") {
			t.Error("there is a span with no count of its changed pages")
		}
	})
}
