package pgserver

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/clawguest/clawguest/testenv"
)

// Standby starts a server that streams this one's changes, and only reads until `pg_ctl promote`.
func (s *Server) Standby() *Server {
	s.t.Helper()
	standby := newServer(s.t, s.settings)
	standby.Run("pg_basebackup", "--pgdata=data", "--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--host="+s.Dir, "--username=clawguest")
	standby.start()
	return standby
}

// Address is a name for a server that can be moved to another, as one in DNS can. Open connections stay where they are.
type Address struct{ link string }

// NewAddress returns an address that leads to this server.
func (s *Server) NewAddress() Address {
	address := Address{filepath.Join(s.Dir, "primary")}
	address.MoveTo(s)
	return address
}

// MoveTo leads new connections to a server.
func (a Address) MoveTo(s *Server) {
	s.t.Helper()
	testenv.Must(s.t, os.Symlink(s.Dir, a.link+".new"))
	testenv.Must(s.t, os.Rename(a.link+".new", a.link))
}

// URL is that of a database at the address.
func (a Address) URL(name string) string { return urlOf(a.link, name) }

// Bouncer starts PgBouncer before the database "postgres". It has a database for each of its modes,
// "session", "transaction" and "statement", whose address the result gives.
func (s *Server) Bouncer(settings ...string) (url func(mode string) string) {
	s.t.Helper()
	const program = "/usr/sbin/pgbouncer"
	_, err := os.Stat(program)
	testenv.Need(s.t, err == nil, "needs %s; install Debian's pgbouncer", program)
	home := newServer(s.t, nil)
	config := "[databases]\n"
	for _, mode := range []string{"session", "transaction", "statement"} {
		config += fmt.Sprintf("%s = host=%s dbname=postgres user=clawguest pool_mode=%[1]s\n", mode, s.Dir)
	}
	config += "[pgbouncer]\nlisten_port = 5432\nauth_type = any\nlogfile = log\nunix_socket_dir = " + home.Dir + "\n" + strings.Join(settings, "\n") + "\n"
	testenv.Must(s.t, os.WriteFile(filepath.Join(home.Dir, "pgbouncer.ini"), []byte(config), 0o644))
	home.Programs = filepath.Dir(program)
	cmd := home.command("pgbouncer", "pgbouncer.ini")
	testenv.Must(s.t, cmd.Start())
	s.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	testenv.Eventually(s.t, func() error {
		if log := home.Log(); !strings.Contains(log, "process up") {
			return fmt.Errorf("PgBouncer's log is %q", log)
		}
		return nil
	})
	return home.URL
}
