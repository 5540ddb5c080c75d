package proc

import (
	"os"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/testenv"
)

// A process chooses its own name, and must not be able to pass for another by it.
func FuzzParseStat(f *testing.F) {
	line, err := os.ReadFile("/proc/self/stat")
	testenv.Must(f, err)
	f.Add("a) Z 1 1 1 (b")
	f.Add("\n")
	f.Fuzz(func(t *testing.T, name string) {
		_, _ = parseStat(name)
		status(name).number("Uid", 10)
		stat, err := parseStat("42 (" + name + string(line[strings.LastIndex(string(line), ") "):]))
		if err != nil || stat.Name != name || stat.PID != 42 || stat.Parent != os.Getppid() || stat.Dead {
			t.Errorf("the name %q gives %+v, %v", name, stat, err)
		}
	})
}
