//go:build real

package replica_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/pgserver"
)

// The receiver's module cannot import PostgreSQL's store, so its tests are compiled here with one file replaced.
func TestTheReceiversTestsPassOnPostgres(t *testing.T) {
	server, root := pgserver.Start(t, "fsync=off"), testenv.Root(t)
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {
		filepath.Join(root, "report/receiver/database_test.go"): filepath.Join(root, "hub/replica/testdata/database_test.go"),
	}})
	testenv.Must(t, err)
	overlayFile := filepath.Join(t.TempDir(), "overlay.json")
	testenv.Must(t, os.WriteFile(overlayFile, overlay, 0o600))

	command := exec.Command("go", "test", "-count=1", "-v", "-tags", "grpcnotrace", "-overlay", overlayFile, "./report/receiver")
	command.Dir, command.Env = root, append(os.Environ(), "CLAWGUEST_TEST_DATABASE="+server.Database(t))
	output, err := command.CombinedOutput()
	if err != nil || strings.Contains(string(output), "--- SKIP") {
		t.Fatalf("%v:\n%s", err, output)
	}
	// A test renames a table to make a write fail, which shows that the tests did use this server.
	if log := server.Log(); !strings.Contains(log, `relation "clawguest_failures" does not exist`) || strings.Contains(log, "deadlock") {
		t.Errorf("PostgreSQL's log is:\n%s", log)
	}
}
