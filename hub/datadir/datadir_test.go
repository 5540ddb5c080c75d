package datadir_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/clawguest/clawguest/hub/datadir"
	"github.com/clawguest/clawguest/testenv"
)

// open makes a folder whose name would break a database URL that was not escaped.
func open(t *testing.T) datadir.Dir {
	t.Setenv(datadir.HubSecret.Variable, "")
	dir, err := datadir.Open(filepath.Join(t.TempDir(), "a?b #c%"))
	testenv.Must(t, err)
	return dir
}

func expectError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("the error is %v, want one with %q", err, text)
	}
}

func TestOneHubHoldsTheLock(t *testing.T) {
	dir := open(t)
	lock, err := dir.Lock()
	testenv.Must(t, err)
	_, err = dir.Lock()
	expectError(t, err, "another clawguest-hub")
	testenv.Must(t, lock.Close())
	lock, err = dir.Lock()
	testenv.Must(t, err)
	testenv.Must(t, lock.Close())
}

func TestConcurrentCallersGetOneSecret(t *testing.T) {
	dir, secrets := open(t), make([]datadir.Secret, 8)
	var callers sync.WaitGroup
	for i := range secrets {
		callers.Go(func() {
			var err error
			secrets[i], err = dir.Secret(datadir.HubSecret)
			if err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	generated := 0
	for _, secret := range secrets {
		if len(secret.Value) != 64 || secret.Value != secrets[0].Value {
			t.Errorf("the secrets are %q and %q", secrets[0].Value, secret.Value)
		}
		if secret.Generated {
			generated++
		}
	}
	if entries, _ := os.ReadDir(string(dir)); generated != 1 || len(entries) != 1 {
		t.Errorf("%d callers generated it, and the folder holds %v", generated, entries)
	}
}

func TestADamagedSecretIsNotReplaced(t *testing.T) {
	dir := open(t)
	for content, text := range map[string]string{"\n": "is empty", "one\ntwo\n": "line break"} {
		testenv.Must(t, os.WriteFile(filepath.Join(string(dir), "hub-secret"), []byte(content), 0o600))
		_, err := dir.Secret(datadir.HubSecret)
		expectError(t, err, text)
	}
}

func TestTokensAreIssuedOnlyFromTheSecretInUse(t *testing.T) {
	dir := open(t)
	stored, err := dir.ServingSecret()
	testenv.Must(t, err)

	t.Setenv(datadir.HubSecret.Variable, "from-the-environment\n")
	if secret, err := dir.ServingSecret(); err != nil || secret.Value != "from-the-environment" {
		t.Errorf("with the variable set, the secret is %+v: %v", secret, err)
	}
	t.Setenv(datadir.HubSecret.Variable, "")
	_, err = dir.IssuingSecret()
	expectError(t, err, datadir.HubSecret.Variable)

	_, err = dir.ServingSecret()
	testenv.Must(t, err)
	if secret, err := dir.IssuingSecret(); err != nil || secret.Value != stored.Value {
		t.Errorf("with the hub back on the folder's secret, it is %+v: %v", secret, err)
	}
}

func TestDatabaseIsDurableAndAllFilesArePrivate(t *testing.T) {
	dir := open(t)
	_, err := dir.Secret(datadir.HubSecret)
	testenv.Must(t, err)
	db, err := dir.Database(t.Context(), "test.db")
	testenv.Must(t, err)
	defer db.Close()
	_, err = db.Exec("CREATE TABLE t (x)")
	testenv.Must(t, err)

	const full = "2"
	for pragma, want := range map[string]string{"journal_mode": "wal", "synchronous": full} {
		var got string
		if err := db.QueryRow("PRAGMA " + pragma).Scan(&got); got != want {
			t.Errorf("%s is %q, want %q: %v", pragma, got, want, err)
		}
	}
	for _, name := range []string{".", "hub-secret", "test.db", "test.db-wal", "test.db-shm"} {
		info, err := os.Stat(filepath.Join(string(dir), name))
		testenv.Must(t, err)
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %s", name, info.Mode())
		}
	}
}

func TestADamagedDatabaseIsNamed(t *testing.T) {
	dir := open(t)
	path := filepath.Join(string(dir), "test.db")
	testenv.Must(t, os.WriteFile(path, []byte(strings.Repeat("not a database ", 100)), 0o600))
	_, err := dir.Database(t.Context(), "test.db")
	expectError(t, err, path)
}
