//go:build real

package hub_test

import (
	"net/http"
	"testing"

	"github.com/clawguest/clawguest/testenv/pgserver"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestRealRevocationReachesEveryReplicaAndSurvivesAnImport(t *testing.T) {
	t.Parallel()
	database, old := pgserver.Start(t).Database(t), sandbox.StartHub(t)
	imported, later, kept := old.FleetToken("box-"), old.FleetToken("box-"), old.FleetToken("box-")
	old.Home.Do("revoke", "--database", database, later).Want(1, "cannot find a hub's tables")
	old.Home.Do("revoke", "--data", "data", imported).Want(0)
	old.Kill()
	old.Home.Do("import", "--data", "data", "--database", database).Want(0)

	replicas := sandbox.StartReplicas(t, database, 2)
	awaitGreeting(t, replicas[0], later, http.StatusOK)
	serial := later[len("cgf1_"):][:16]
	old.Home.Do("revoke", "--database", database, serial).Want(0, serial)
	for _, replica := range replicas {
		awaitGreeting(t, replica, imported, http.StatusUnauthorized)
		awaitGreeting(t, replica, later, http.StatusUnauthorized)
		awaitGreeting(t, replica, kept, http.StatusOK)
	}
}
