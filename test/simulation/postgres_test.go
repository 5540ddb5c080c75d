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

var postgresSeeds = flag.String("postgres-seeds", "12", "how many sequences TestPostgres simulates")

// TestPostgres runs the simulation again, with two replicas on PostgreSQL.
func TestPostgres(t *testing.T) {
	server := pgserver.Start(t, "fsync=off")
	databases := server.Database(t) + " " + server.Database(t)
	output, err := exec.Command(os.Args[0], "-test.run", "^TestSimulation$", "-test.timeout", "20m", "-test.v",
		"-postgres", databases, "-seeds", *postgresSeeds, "-first-seed", flag.Lookup("first-seed").Value.String()).CombinedOutput()
	if err != nil || !strings.Contains(string(output), "--- PASS") || strings.Contains(string(output), "--- SKIP") {
		t.Fatalf("%v:\n%s", err, output)
	}
	if strings.Contains(server.Log(), "deadlock") {
		t.Errorf("PostgreSQL found a deadlock:\n%s", server.Log())
	}
}
