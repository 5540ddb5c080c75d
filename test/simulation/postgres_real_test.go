//go:build real

package simulation_test

import (
	"flag"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/testenv/pgserver"
)

var (
	postgresTests = flag.String("postgres-run", "^(Test|Fuzz)", "the tests that TestRealPostgres runs")
	postgresSeeds = flag.String("postgres-seeds", "12", "how many sequences it simulates")
)

// TestRealPostgres runs this package's other tests again, on PostgreSQL.
func TestRealPostgres(t *testing.T) {
	server := pgserver.Start(t, "fsync=off")
	databases := server.Database(t) + " " + server.Database(t)
	output, err := exec.Command(os.Args[0], "-test.run", *postgresTests, "-test.skip", "^TestReal", "-test.timeout", "20m", "-test.v",
		"-postgres", databases, "-seeds", *postgresSeeds, "-first-seed", flag.Lookup("first-seed").Value.String()).CombinedOutput()
	if err != nil || !strings.Contains(string(output), "--- PASS") || strings.Contains(string(output), "--- SKIP") {
		t.Fatalf("%v:\n%s", err, output)
	}
	if t.Logf("%s", output); strings.Contains(server.Log(), "deadlock") {
		t.Errorf("PostgreSQL found a deadlock:\n%s", server.Log())
	}
}
