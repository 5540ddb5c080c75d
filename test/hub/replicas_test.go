//go:build real

package hub_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/haproxy"
	"github.com/clawguest/clawguest/testenv/pgserver"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func awaitAnswer(t *testing.T, hub *sandbox.Hub, path string, status int, text string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if got, answer := hub.Call(t, http.MethodGet, path, ""); got != status || !strings.Contains(answer, text) {
			return fmt.Errorf("%s gives %d %.2000s", path, got, answer)
		}
		return nil
	})
}

func TestReplicasBehindHAProxy(t *testing.T) {
	t.Parallel()
	server := pgserver.Start(t)
	var answer atomic.Int32
	answer.Store(http.StatusOK)
	url, next := listen(t, &answer)
	database := server.Database(t)
	replicas := sandbox.StartReplicas(t, database, 2, "CLAWGUEST_WEBHOOK_URL="+url, "CLAWGUEST_WEBHOOK_SECRET=whsec_c2VjcmV0LWZvci10ZXN0cy0wMDAw")
	a, b := replicas[0], replicas[1]
	front := &sandbox.Hub{Address: haproxy.Start(t, a.Address, b.Address)}
	guests := map[string]*sandbox.Sandbox{}
	for _, scheme := range []string{"grpc", "http"} {
		guests[scheme] = guestOf(t, front, scheme, scheme)
		runAgent(guests[scheme])
	}

	// restartAll gives each guest a command through one replica, and waits for its outcome.
	restarts := 0
	restartAll := func(through *sandbox.Hub) {
		t.Helper()
		restarts++
		for id, s := range guests {
			testenv.Eventually(t, func() error {
				if status, answer := through.Call(t, http.MethodPost, "/v1/guests/"+id+"/commands", fmt.Sprintf(`{"action": "restart", "id": "r%d"}`, restarts)); status != http.StatusAccepted {
					return fmt.Errorf("a restart gives %d %s", status, answer)
				}
				return nil
			})
			s.Await(sandbox.Runs(report.Agent, restarts))
			awaitAnswer(t, through, "/v1/guests/"+id+"/commands", http.StatusOK, fmt.Sprintf(`"id":"r%d","action":"restart","state":"done"`, restarts))
		}
	}
	// One of these two is not the replica that has the stream.
	restartAll(a)
	restartAll(b)

	a.Kill()
	restartAll(b)
	a.Start()
	b.Process.Signal(syscall.SIGTERM).Wait().Want(0)
	b.Start()
	restartAll(a)

	server.Crash()
	awaitAnswer(t, a, "/readyz", http.StatusServiceUnavailable, "database")
	awaitAnswer(t, a, "/v1/guests/grpc", http.StatusServiceUnavailable, "database")
	awaitAnswer(t, a, "/metrics", http.StatusOK, "clawguest_healthy 0")
	server.Resume()
	restartAll(b)

	// No guest was blamed for any of that, and each death is told once.
	for id, s := range guests {
		s.Kill(sandbox.AgentPID(s.Status()), syscall.SIGKILL)
		expectEvent(t, next().body, `"guest":"`+id, `"class":"killed"`)
		awaitSameReports(t, a, id, s)
	}
	awaitAnswer(t, front, "/v1/failures", http.StatusOK, `"total":2`)
	awaitAnswer(t, b, "/metrics", http.StatusOK, "clawguest_webhook_backlog 0")
	guestOf(t, front, "http", "last").Do("gate", "--repo", "acme/api").Want(1)
	expectEvent(t, next().body, `"guest":"last"`)

	// The manual's backup, made while the replicas run.
	restored := server.Database(t)
	server.Run("pg_dump", "--format=custom", "--file=clawguest.dump", database)
	server.Run("pg_restore", "--dbname="+restored, "clawguest.dump")
	sandbox.StartReplicas(t, restored, 1)[0].Await(t, "grpc", killed)
}

func seqs(reports []report.Report) (list []uint64) {
	for _, r := range reports {
		list = append(list, r.Seq)
	}
	return list
}

func TestReplicasMustShareTheirSecrets(t *testing.T) {
	t.Parallel()
	const newSecret = "CLAWGUEST_HUB_SECRET=another-secret-for-tests"
	database := "CLAWGUEST_HUB_DATABASE=" + pgserver.Start(t, "fsync=off").Database(t)
	first := sandbox.StartHub(t, database)
	sandbox.NewHub(t, database, newSecret).Launch().Wait().Want(1, "a running replica has another CLAWGUEST_HUB_SECRET", "CLAWGUEST_HUB_SECRET_PREVIOUS")
	sandbox.NewHub(t, database, "CLAWGUEST_OPERATOR_TOKEN=another-token-for-tests").Launch().Wait().Want(1, "another CLAWGUEST_OPERATOR_TOKEN")
	sandbox.NewHub(t, strings.Replace(database, "clawguest@/", "clawguest:PASSWORD@/no", 1)).Launch().Wait().Want(1, "cannot reach PostgreSQL")

	rotated := sandbox.StartHub(t, database, newSecret, "CLAWGUEST_HUB_SECRET_PREVIOUS="+sandbox.HubSecret)
	s := guestOf(t, rotated, "grpc", "c1")
	runAgent(s)
	agree(t, first, s, sandbox.Running)
}

func TestARunningReplicaJudgesImportedGuests(t *testing.T) {
	t.Parallel()
	old := sandbox.NewHub(t)
	old.Flags = []string{"--offline-after", "1h"}
	old.Start()
	postReports(t, old, "c1", receiver.Token(sandbox.HubSecret, "c1"), agentIs(report.ProcessRunning))
	old.Kill()

	database, replica := pgserver.Start(t, "fsync=off").Database(t), sandbox.NewHub(t)
	replica.Flags = []string{"--database", database, "--offline-after", "10s"}
	replica.Start()
	old.Home.Do("import", "--data", "data", "--database", database).Want(0, "guests imported: 1")
	// Nothing but the import tells the replica of this guest, which never comes back.
	replica.Await(t, "c1", sandbox.Is(report.StatusOffline, report.GuestLost))
}
