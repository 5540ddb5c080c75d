// Package checkouts builds real git checkouts, healthy and broken, and serves
// repositories over HTTP on loopback. It is not Go API.
package checkouts

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/testenv"
)

// Host is the host of every origin made here. It can never be resolved.
const Host = "git.example.invalid"

// Environ is an environment in which git ignores the machine's config, has an
// author, and starts no maintenance in the background.
func Environ(home string) []string {
	environ := []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home, "LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1", "GIT_EDITOR=true", "GIT_TERMINAL_PROMPT=0",
		"GIT_AUTHOR_NAME=Test", "GIT_AUTHOR_EMAIL=test@example.invalid", "GIT_COMMITTER_NAME=Test", "GIT_COMMITTER_EMAIL=test@example.invalid",
	}
	settings := []string{"init.defaultBranch=main", "gc.auto=0", "maintenance.auto=false", "protocol.file.allow=always"}
	for i, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		environ = append(environ, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, value))
	}
	return append(environ, fmt.Sprint("GIT_CONFIG_COUNT=", len(settings)))
}

// Shell runs script in dir, in [Environ], and returns its output. The test fails
// at the first command that does.
func Shell(t testing.TB, dir, script string, variables ...string) string {
	t.Helper()
	testenv.Program(t, "git")
	out, err := shell(dir, script, nil, variables...)
	testenv.Must(t, err)
	return out
}

func shell(dir, script string, stdin []byte, variables ...string) (string, error) {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env, cmd.Stdin = dir, append(Environ("/nonexistent"), variables...), bytes.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%w from %s\n%s", err, script, out)
	}
	return string(out), nil
}

func originURL(name string) string { return "https://" + Host + "/" + name + ".git" }

// Healthy makes dir a checkout of name, such as "acme/api", with one commit that
// holds README.md. It returns dir.
func Healthy(t testing.TB, dir, name string) string {
	t.Helper()
	testenv.Must(t, os.MkdirAll(dir, 0o755))
	Shell(t, dir, `git init -q --template=; echo "$NAME" >README.md; git add README.md; git commit -qm first; git remote add origin "$URL"`,
		"NAME="+name, "URL="+originURL(name))
	return dir
}

// Large makes dir a checkout of name with that many different files, 50 to a
// folder. Its objects are in one pack, as after a clone.
func Large(t testing.TB, dir, name string, files int) string {
	t.Helper()
	testenv.Program(t, "git")
	testenv.Must(t, os.MkdirAll(dir, 0o755))
	stream := bytes.NewBufferString("commit refs/heads/main\ncommitter Test <test@example.invalid> 1704067200 +0000\ndata 5\nfirst\n")
	for i := range files {
		path := filepath.Join(fmt.Sprint("part", i/2500), fmt.Sprint("pkg", i/50%50), fmt.Sprintf("file%d.txt", i))
		fmt.Fprintf(stream, "M 100644 inline %s\ndata %d\n%s\n", path, len(path), path)
	}
	// Git rereads every file that is as new as the index, which would slow `git status` unfairly.
	_, err := shell(dir, `git init -q --template=; git fast-import --quiet; git reset -q --hard; git remote add origin "$URL"
		sleep 1; git status -s; touch .git/index`, stream.Bytes(), "URL="+originURL(name))
	testenv.Must(t, err)
	return dir
}
