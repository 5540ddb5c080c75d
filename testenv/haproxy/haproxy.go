// Package haproxy runs the real HAProxy in front of hubs, with the manual's configuration.
package haproxy

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/testenv"
)

// Start balances requests and streams among hubs until the test ends, and returns its own host and port.
func Start(t testing.TB, hubs ...string) string {
	t.Helper()
	program, err := exec.LookPath("/usr/sbin/haproxy")
	if err != nil {
		program = testenv.Program(t, "haproxy")
	}
	manual, err := os.ReadFile(filepath.Join(testenv.Root(t), "deploy", "haproxy.cfg"))
	testenv.Must(t, err)
	address := fmt.Sprint("127.0.0.1:", testenv.FreePort(t))
	// The lines of hub1 are the pattern for each hub.
	config := regexp.MustCompile(`(?m)^  server hub1 .*\n(  server .*\n)*`).ReplaceAllStringFunc(string(manual), func(block string) (lines string) {
		pattern, _, _ := strings.Cut(block, "\n")
		for i, hub := range hubs {
			lines += strings.NewReplacer("hub1", fmt.Sprint("hub", i+1), "127.0.0.1:7071", hub).Replace(pattern) + "\n"
		}
		return lines
	})
	config = strings.Replace(config, "bind 127.0.0.1:7070", "bind "+address, 1)

	home := testenv.ScratchHome(t)
	path := filepath.Join(home, "haproxy.cfg")
	testenv.Must(t, os.WriteFile(path, []byte(config), 0o600))
	cmd := exec.Command(program, "-db", "-f", path)
	cmd.Env = []string{testenv.Tag(home)}
	ended := make(chan []byte, 1)
	go func() {
		output, _ := cmd.CombinedOutput() // The scratch home kills it.
		ended <- output
	}()
	testenv.Eventually(t, func() error {
		if len(ended) > 0 {
			t.Fatalf("haproxy has ended:\n%s", <-ended)
		}
		conn, err := net.Dial("tcp", address)
		if err == nil {
			conn.Close()
		}
		return err
	})
	return address
}
