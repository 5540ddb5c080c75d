// Package pgserver runs the real PostgreSQL for a test, in a scratch folder and on a socket there.
package pgserver

import (
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // registers the driver

	"github.com/clawguest/clawguest/testenv"
)

// Server is a running PostgreSQL.
type Server struct {
	t testing.TB
	// Dir has its socket, and its data beneath. Programs is the folder of psql and the like.
	Dir, Programs string
	settings      []string
	databases     atomic.Int64
}

// nobody is an id with no privilege. PostgreSQL refuses to run as root.
const nobody = 65534

// Start starts a server with those settings, such as "fsync=off", and stops it when the test ends.
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	s := newServer(t, settings)
	s.Run("initdb", "--no-sync", "--auth=trust", "--username=clawguest", "--encoding=UTF8", "--locale=C")
	s.start()
	return s
}

// newServer returns one that has a folder and no data yet.
func newServer(t testing.TB, settings []string) *Server {
	t.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	testenv.Need(t, len(found) > 0, "needs PostgreSQL in /usr/lib/postgresql; install Debian's postgresql")
	s := &Server{t: t, Dir: testenv.ScratchHome(t), Programs: filepath.Dir(found[len(found)-1]), settings: settings}
	if os.Geteuid() == 0 {
		testenv.Chown(t, s.Dir, nobody, nobody)
	}
	return s
}

func (s *Server) start() {
	s.Resume()
	// Being killed with the scratch home would leave its shared memory behind.
	s.t.Cleanup(func() { _ = s.command("pg_ctl", "stop", "--mode=immediate").Run() })
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.Programs, program), args...)
	cmd.Dir = s.Dir
	cmd.Env = []string{"PGDATA=" + filepath.Join(s.Dir, "data"), "PGCTLTIMEOUT=120", "PATH=/usr/bin:/bin", testenv.Tag(s.Dir)}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

// Run runs one of PostgreSQL's programs in Dir, and returns its output.
func (s *Server) Run(program string, args ...string) string {
	s.t.Helper()
	output, err := s.command(program, args...).CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s %q: %v\n%s\n%s", program, args, err, output, s.Log())
	}
	return string(output)
}

// Log is what the server has logged.
func (s *Server) Log() string {
	log, _ := os.ReadFile(filepath.Join(s.Dir, "log"))
	return string(log)
}

// Crash stops the server with no checkpoint and no word to its clients.
func (s *Server) Crash() { s.Run("pg_ctl", "stop", "--mode=immediate") }

// Resume starts a server that was stopped.
func (s *Server) Resume() {
	options := "-c listen_addresses= -c unix_socket_directories=" + s.Dir
	for _, setting := range s.settings {
		options += " -c " + setting
	}
	s.Run("pg_ctl", "start", "--log=log", "--options="+options)
}

// URL is the address of a database.
func (s *Server) URL(name string) string { return urlOf(s.Dir, name) }

func urlOf(dir, name string) string { return "postgres://clawguest@/" + name + "?host=" + dir }

// Database makes an empty database, and returns its address.
func (s *Server) Database(t testing.TB) string {
	t.Helper()
	name := fmt.Sprint("test", s.databases.Add(1))
	s.Exec(t, s.URL("postgres"), "CREATE DATABASE "+name)
	return s.URL(name)
}

// Exec runs SQL on a connection of its own.
func (*Server) Exec(t testing.TB, url, query string) {
	t.Helper()
	db, err := sql.Open("pgx", url)
	testenv.Must(t, err)
	defer db.Close()
	_, err = db.Exec(query)
	testenv.Must(t, err)
}
