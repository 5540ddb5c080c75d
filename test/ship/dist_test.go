//go:build real

package ship_test

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/checkouts"
	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/model"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// host runs a script as the developer, whose Go caches it needs.
func host(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "ROOT="+testenv.Root(t), "TARGET=clawguest/"+runtime.GOARCH)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// podArguments are those of the Kubernetes example.
func podArguments(t *testing.T) []string {
	content, err := os.ReadFile(filepath.Join(testenv.Root(t), "examples", "kubernetes", "deployment.yaml"))
	testenv.Must(t, err)
	var deployment struct {
		Spec struct {
			Template struct {
				Spec struct{ Containers []struct{ Args []string } }
			}
		}
	}
	testenv.Must(t, yaml.Unmarshal(content, &deployment))
	return deployment.Spec.Template.Spec.Containers[0].Args
}

func TestInstalledProgramDoesTheMainJob(t *testing.T) {
	hub, s := sandbox.StartHub(t), sandbox.WithOpenClaw(t, gateway.Find(t, gateway.Versions()[0]).Lean())
	hub.Enrol(s.Sandbox, "grpc", "c1")
	install := installer(s.Sandbox)
	commit := host(t, s.Dir, `
		for copy in a b; do git -c advice.detachedHead=false clone -q "$ROOT" $copy; VERSION=v1.2.3 $copy/scripts/dist.sh dist-$copy "$TARGET" >/dev/null; done
		cmp dist-a/SHA256SUMS dist-b/SHA256SUMS
		sh install.sh --from "git+file://$ROOT#$(git -C a rev-parse HEAD)" --prefix built >/dev/null
		git -C a rev-parse --short=12 HEAD`)
	server := checkouts.Serve(t, "acme/api")
	checkouts.CredentialHelper(t, s.Dir, checkouts.Token)
	s.Write("bin/claw-bridge", "#!/bin/sh\nexec sleep 1000\n")
	s.Setenv("PATH="+s.Path("bin")+":"+s.Home.Release.Path(), "CLAWGUEST_CLONE_BASE="+server.URL)
	s.DropRoot()
	install("--from", "dist-a/clawguest_1.2.3_linux_"+runtime.GOARCH+".tar.gz").Want(0, "clawguest 1.2.3 (commit "+commit+")")

	for _, prefix := range []string{"my tools", "built"} {
		s.Program = s.Path(prefix + "/bin/clawguest")
		s.Do("version").Want(0, commit)
		program, err := elf.Open(s.Program)
		testenv.Must(t, err)
		if size := len(s.Read(prefix + "/bin/clawguest")); size > 16<<20 || program.Section(".interp") != nil {
			t.Errorf("the program has %d bytes, or is not static", size)
		}
		program.Close()

		args := podArguments(t)
		args = slices.Insert(args, slices.Index(args, "--"), "--termination-log=cause", "--restart-limit=0")
		run := s.Start(args...)
		agent := sandbox.AgentPID(hub.Await(t, "c1", sandbox.Runs("bridge", 0)))
		s.Do("status", "--check").Want(0)
		client := s.Home.Connect(t)
		if reply := client.Turn(t, client.NewSession(t), "Say hello."); reply != model.DefaultText {
			t.Errorf("the reply is %q", reply)
		}
		s.Kill(agent, syscall.SIGKILL)
		run.Wait().Want(137)
		hub.Await(t, "c1", sandbox.Is(report.StatusStopped, report.Killed))
		s.AwaitFile("cause", "killed: agent was killed by SIGKILL")
	}
}
