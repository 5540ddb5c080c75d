//go:build kube

package kube_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/cli"
	"github.com/clawguest/clawguest/testenv/kube"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// The first three have the names that the examples give them.
const (
	guestImage   = "registry.example.com/clawguest:0.1.0-dev"
	agentImage   = "registry.example.com/agent:1"
	sidecarImage = "docker.io/library/redis:7"
	hubImage     = "registry.example.com/clawguest-hub:0.1.0-dev"
	centaurImage = "registry.example.com/centaur-agent-guarded:1"
)

// entrypoint does what Centaur's script does to an agent's settings, and executes its arguments.
const entrypoint = `#!/bin/sh
set -e
[ "$1" = harness-server ]
mkdir -p ~/.codex ~/.claude
cp /etc/codex/config.toml ~/.codex/config.toml
echo '{}' >~/.claude/settings.json
echo 'Be brief.' >AGENTS.md
exec "$@"
`

// agentPrograms returns the real agents, by the names of their commands. The main scenarios need only Codex.
func agentPrograms(t *testing.T) map[string]string {
	programs := map[string]string{}
	for _, release := range cli.Newest() {
		if release.Program == cli.Codex || *chosen == "all" {
			programs[release.Program] = release.Executable(t)
		}
	}
	return programs
}

// buildImages builds the project's Dockerfiles, and stand-ins for their bases. It returns each image's archive.
func buildImages(t *testing.T) map[string]string {
	root, builder := testenv.Root(t), kube.NewBuilder(t)
	builder.BuildTree("agent", agentTree(t), `RUN chown -R 1001:1001 /home/agent
ENV HOME=/home/agent SHELL=/bin/bash PATH=/home/agent/.local/bin:/usr/local/bin:/usr/bin:/bin
WORKDIR /home/agent/workspace
USER 1001`)

	extras := kube.NewTree(t)
	extras.Write("/sidecar.Dockerfile", `FROM agent
CMD ["/bin/sh", "-c", "trap exit TERM; sleep inf & wait"]`)
	builder.Build("sidecar", extras.Dir+"/sidecar.Dockerfile", extras.Dir)

	// The hub's image takes only these from its base.
	base := kube.NewTree(t)
	base.Write("/etc/ssl/certs/ca-certificates.crt", "")
	base.Mkdir("/srv", 0o755)
	builder.BuildTree("hub-base", base, "")
	release := t.TempDir()
	if out, err := exec.Command(root+"/scripts/dist.sh", release+"/dist", "clawguest/amd64", "clawguest-hub/amd64").CombinedOutput(); err != nil {
		t.Fatalf("cannot build the release: %v\n%s", err, out)
	}
	builder.Build("guest", root+"/deploy/guest.Dockerfile", release)
	builder.Build("hub", root+"/deploy/hub.Dockerfile", release, "BASE=hub-base")

	example := kube.NewTree(t)
	example.Copy("/clawguest", testenv.Binary(t, "cmd/clawguest"))
	example.Copy("/harness-server", root+"/examples/centaur/harness-server")
	builder.Build("centaur", root+"/examples/centaur/Dockerfile", example.Dir, "BASE=agent")

	archives := map[string]string{}
	for name, alias := range map[string]string{"agent": agentImage, "sidecar": sidecarImage, "guest": guestImage, "hub": hubImage, "centaur": centaurImage} {
		archives[alias] = builder.Export(name, alias)
	}
	return archives
}

// agentTree has the agents, a shell and git, and the two programs of Centaur's image. It has no clawguest and no CA bundle.
func agentTree(t *testing.T) *kube.Tree {
	tree := kube.NewTree(t)
	tree.AddBusybox()
	tree.CopyProgram("/bin/bash", testenv.Program(t, "bash"))
	tree.CopyProgram("/usr/bin/git", testenv.Program(t, "git"))
	tree.Copy("/usr/bin/victim", sandbox.Victim(t))
	for name, program := range agentPrograms(t) {
		tree.Link("/usr/local/bin/"+name, filepath.Join(kube.SharedDir, name))
		tree.CopyLibraries(program)
	}
	tree.Write("/etc/codex/config.toml", "sandbox_mode = 'danger-full-access'\napproval_policy = 'never'\n"+cli.CodexConfig(modelURL+"/v1"))
	tree.Write("/etc/passwd", "root:x:0:0::/root:/bin/sh\nagent:x:1001:1001::/home/agent:/bin/bash\n")
	tree.Write("/etc/group", "root:x:0:\nagent:x:1001:\n")
	tree.Mkdir("/tmp", 0o777|os.ModeSticky)
	tree.Mkdir("/home/agent/workspace", 0o755)
	tree.Write("/entrypoint.sh", entrypoint)
	tree.Copy("/home/agent/.local/bin/harness-server", testenv.Binary(t, "testenv/harness-server"))
	return tree
}
