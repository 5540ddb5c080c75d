//go:build real

package hub_test

import (
	"database/sql"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/pgserver"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// awaitSameReports waits until the hub has each of a guest's reports, once.
func awaitSameReports(t *testing.T, hub *sandbox.Hub, id string, s *sandbox.Sandbox) {
	t.Helper()
	testenv.Eventually(t, func() error {
		status, lines := hub.Call(t, http.MethodGet, "/v1/guests/"+id+"/reports", "")
		if status != http.StatusOK {
			return fmt.Errorf("the hub answers %d %s", status, lines)
		}
		if local, stored := seqs(s.Reports()), seqs(hub.Reports(t, id)); fmt.Sprint(local) != fmt.Sprint(stored) {
			return fmt.Errorf("%s has the reports %v, and the hub %v", id, local, stored)
		}
		return nil
	})
}

// awaitCount waits until a query gives a number.
func awaitCount(t *testing.T, server *pgserver.Server, query string, want int) {
	t.Helper()
	db, err := sql.Open("pgx", server.URL("postgres"))
	testenv.Must(t, err)
	defer db.Close()
	testenv.Eventually(t, func() error {
		var got int
		if err := db.QueryRow(query).Scan(&got); err != nil || got != want {
			return fmt.Errorf("%s gives %d, want %d (error: %w)", query, got, want, err)
		}
		return nil
	})
}

func TestReplicasFollowAFailover(t *testing.T) {
	t.Parallel()
	primary := pgserver.Start(t, "fsync=off")
	standby, address := primary.Standby(), primary.NewAddress()
	replicas := sandbox.StartReplicas(t, address.URL("postgres"), 2)
	guests := map[string]*sandbox.Sandbox{}
	for i, scheme := range []string{"grpc", "http"} {
		guests[scheme] = guestOf(t, replicas[i], scheme, scheme)
		runAgent(guests[scheme])
	}
	restarts := 0
	restartAll := func() {
		restarts++
		for _, s := range guests {
			s.Do("restart").Want(0)
		}
	}
	awaitWhole := func(server *pgserver.Server) {
		t.Helper()
		for _, replica := range replicas {
			awaitAnswer(t, replica, "/readyz", http.StatusOK, "ok")
			for id, s := range guests {
				awaitSameReports(t, replica, id, s)
				replica.Await(t, id, sandbox.Runs(report.Agent, restarts))
			}
		}
		awaitCount(t, server, `SELECT count(*) FROM pg_stat_activity WHERE query = 'LISTEN clawguest'`, len(replicas))
		awaitCount(t, server, `SELECT count(DISTINCT pid) FROM pg_locks WHERE locktype = 'advisory' AND mode = 'ShareLock'`, len(replicas))
	}
	awaitWhole(primary)

	// The address leads to the standby for a while, and then back.
	address.MoveTo(standby)
	primary.Exec(t, primary.URL("postgres"), `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'clawguest-hub'`)
	for _, replica := range replicas {
		awaitAnswer(t, replica, "/readyz", http.StatusServiceUnavailable, "database")
	}
	sandbox.NewHub(t, "CLAWGUEST_HUB_DATABASE="+address.URL("postgres")).Launch().Wait().Want(1, "must lead to the primary")
	// Given both servers, a hub passes over the standby.
	sandbox.StartReplicas(t, standby.URL("postgres")+","+primary.Dir, 1)[0].Kill()
	restartAll()
	address.MoveTo(primary)
	awaitWhole(primary)

	// The standby takes over without the last commits. The old primary stays up and only reads, with the replicas' connections open.
	awaitCount(t, standby, `SELECT count(*) FROM clawguest_guests`, len(guests))
	standby.Run("pg_ctl", "promote")
	restartAll()
	awaitWhole(primary)
	address.MoveTo(standby)
	primary.Exec(t, primary.URL("postgres"), `ALTER SYSTEM SET default_transaction_read_only = on`)
	primary.Run("pg_ctl", "reload")
	awaitCount(t, primary, `SELECT count(*) FROM pg_stat_activity WHERE query = 'LISTEN clawguest'`, 0)
	primary.Crash()
	awaitWhole(standby)

	// A death still arrives, and is the only failure: no guest was blamed.
	guests["grpc"].Kill(sandbox.AgentPID(guests["grpc"].Status()), syscall.SIGKILL)
	replicas[1].Await(t, "grpc", killed)
	awaitAnswer(t, replicas[1], "/v1/failures", http.StatusOK, `"total":1,`)
}

func TestBehindPgBouncer(t *testing.T) {
	t.Parallel()
	server := pgserver.Start(t, "fsync=off")
	pooled, inTurn := server.Bouncer("default_pool_size = 12"), server.Bouncer("server_round_robin = 1", "min_pool_size = 4")
	for _, url := range []string{pooled("transaction"), pooled("statement"), inTurn("transaction")} {
		sandbox.NewHub(t, "CLAWGUEST_HUB_DATABASE="+url).Launch().Wait().Want(1, "pool_mode=session and a pool_size of 12")
	}
	hub := sandbox.StartReplicas(t, pooled("session"), 1)[0]
	s := guestOf(t, hub, "grpc", "c1")
	s.Kill(runAgent(s), syscall.SIGKILL)
	agree(t, hub, s, killed)
}

func TestAHubThatOnlyReadsSaysSo(t *testing.T) {
	t.Parallel()
	hub := sandbox.StartHub(t)
	s := guestOf(t, hub, "grpc", "c1")
	agent := runAgent(s)
	agree(t, hub, s, sandbox.Running)
	limitFiles := func(bytes uint64) {
		testenv.Must(t, unix.Prlimit(hub.Process.PID, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil))
	}
	limitFiles(1)
	s.Kill(agent, syscall.SIGKILL)
	for _, path := range []string{"/v1/fleet", "/v1/guests/c1/view"} {
		awaitAnswer(t, hub, path, http.StatusOK, `"problem":"the hub cannot store reports"`)
	}
	awaitAnswer(t, hub, "/readyz", http.StatusServiceUnavailable, "cannot write")

	limitFiles(unix.RLIM_INFINITY)
	hub.Await(t, "c1", killed)
	awaitAnswer(t, hub, "/readyz", http.StatusOK, "ok")
	if _, view := hub.Call(t, http.MethodGet, "/v1/fleet?span=1h", ""); strings.Contains(view, `"problem"`) || strings.Contains(view, "guest_lost") {
		t.Errorf("afterwards the fleet's view is %s", view)
	}
}
