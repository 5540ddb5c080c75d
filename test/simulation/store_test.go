package simulation_test

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing/synctest"
	"time"

	_ "modernc.org/sqlite"

	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/replicas"
)

// This file has what the simulation does differently on the two stores.

func (w *world) dbPath() string { return filepath.Join(w.dir, "hub.db") }

func (w *world) exec(query string) {
	_, err := w.db.Exec(query)
	testenv.Must(w.t, err)
}

func (w *world) newReplica() replicas.Replica {
	return replicas.Start(w.t, receiver.Options{DB: w.db, Announce: w.announce, Alert: w.alert, Burst: 200})
}

func (w *world) startHub() {
	switch {
	case !onPostgres():
		var err error
		w.db, err = sql.Open("sqlite", w.dbPath()+"?_pragma=journal_mode(memory)&_pragma=locking_mode(exclusive)")
		testenv.Must(w.t, err)
		w.db.SetMaxOpenConns(1)
	case w.db == nil:
		w.db = database(w.t)
	}
	all := []replicas.Replica{w.newReplica()}
	if onPostgres() {
		all = append(all, w.newReplica())
	}
	w.locked(func() { w.hub, w.replicas = all[0].Receiver, all })
}

// stopHub is a crash: what a receiver writes as it closes is thrown away.
func (w *world) stopHub() {
	if w.hub == nil {
		return
	}
	stored := w.readFile()
	w.locked(func() { w.hub, w.faults[hubCrashed] = nil, true })
	for _, r := range w.replicas {
		r.Crash()
	}
	if !onPostgres() {
		testenv.Must(w.t, w.db.Close())
		testenv.Must(w.t, os.WriteFile(w.dbPath(), stored, 0o600))
	}
	w.locked(func() { w.diskFull = false })
}

// readFile waits until the hub is idle, and returns SQLite's file.
func (w *world) readFile() []byte {
	synctest.Wait()
	if onPostgres() {
		return nil
	}
	data, err := os.ReadFile(w.dbPath())
	testenv.Must(w.t, err)
	return data
}

// balance takes turns among the replicas that are ready, or among all if none is. The caller holds w.mu.
func (w *world) balance() *receiver.Receiver {
	if w.hub == nil {
		return nil
	}
	candidates := slices.DeleteFunc(slices.Clone(w.replicas), func(r replicas.Replica) bool { return r.Health() != nil })
	if len(candidates) == 0 {
		candidates = w.replicas
	}
	// On some seeds a guest stays with one for a while, as a stream does.
	w.arrivals++
	return candidates[w.arrivals/[]int{1, 1, 20}[w.seed%3]%len(candidates)].Receiver
}

// troubleReplica cuts one off from the database for a time, and then reconnects or replaces it.
func (w *world) troubleReplica(choice int) {
	if w.hub == nil || !onPostgres() {
		return
	}
	i := choice % 2
	troubled := w.replicas[i]
	w.faults[hubCrashed] = true
	troubled.Broken.Store(true)
	w.wait(time.Duration(choice/4) * 20 * time.Second)
	if choice%4 < 2 {
		troubled.Broken.Store(false)
		return
	}
	troubled.Crash()
	replacement := w.newReplica()
	replacement.ReadOnly.Store(w.diskFull)
	w.locked(func() {
		w.replicas[i] = replacement
		w.hub = w.replicas[0].Receiver
	})
}

func (w *world) toggleHubDisk(int) {
	if w.hub == nil {
		return
	}
	if !onPostgres() {
		w.exec(fmt.Sprintf("PRAGMA query_only = %t", !w.diskFull))
	}
	for _, r := range w.replicas {
		r.ReadOnly.Store(!w.diskFull)
	}
	w.locked(func() { w.diskFull = !w.diskFull })
}

var tables = []string{"guests", "reports", "counts", "news", "failures", "postmortems", "bulletins", "labels"}

func (w *world) backUpHub(int) {
	w.backup = w.readFile()
	if onPostgres() {
		query := "DROP SCHEMA IF EXISTS backup CASCADE; CREATE SCHEMA backup;"
		for _, table := range tables {
			query += fmt.Sprintf("CREATE TABLE backup.%[1]s AS TABLE clawguest_%[1]s;", table)
		}
		w.exec(query)
		w.backup = []byte("in the schema backup")
	}
}

func (w *world) restoreDatabase() {
	if !onPostgres() {
		testenv.Must(w.t, os.WriteFile(w.dbPath(), w.backup, 0o600))
		return
	}
	for _, table := range tables {
		w.exec("DELETE FROM clawguest_" + table)
		if w.backup != nil {
			w.exec(fmt.Sprintf("INSERT INTO clawguest_%[1]s TABLE backup.%[1]s", table))
		}
	}
}
