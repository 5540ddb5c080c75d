//go:build real

package vm

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/clawguest/clawguest/testenv"
)

// One boot shows both that the machine is furnished and that a failure gets out of it.
func TestFailureInsideIsSeen(t *testing.T) {
	if Inside() {
		t.Run("furnished", furnished)
		t.Fatal("on purpose")
	}
	file := filepath.Join(t.TempDir(), "extra")
	testenv.Must(t, os.WriteFile(file, []byte("hello"), 0o644))
	console := boot(t, "testenv/vm", testTimeout, []string{file}, "-test.v", "-test.run=^"+t.Name()+"$")
	err := judge(console)
	if err == nil || err.Error() != "the tests failed in the VM" || !strings.Contains(console, "--- PASS: "+t.Name()+"/furnished") {
		t.Errorf("the verdict is %v for:\n%s", err, console)
	}
}

func furnished(t *testing.T) {
	if data, err := os.ReadFile(Binary(t, "any/extra")); string(data) != "hello" {
		t.Errorf("the extra file holds %q (%v)", data, err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	_, err = net.Dial("tcp", listener.Addr().String())
	testenv.Must(t, err)
	_, _, err = pty.Open()
	testenv.Must(t, err)
}
