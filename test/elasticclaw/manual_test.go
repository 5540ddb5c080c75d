//go:build real

package elasticclaw_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/gateway"
)

func projectFile(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join(testenv.Root(t), name))
	testenv.Must(t, err)
	return string(text)
}

// The scripts in docs/reference/elasticclaw.md are generated from the commands that TestRun runs. This runs the guide's own.
func TestTheManualsCommands(t *testing.T) {
	blocks := regexp.MustCompile("(?s)```(?:sh|yaml)\n(.*?)```").FindAllStringSubmatch(projectFile(t, "docs/how-to/elasticclaw.md"), -1)
	if len(blocks) != 3 {
		t.Fatalf("the page has %d blocks of commands, and this test knows three", len(blocks))
	}
	readStatus := blocks[1][1]
	var workflow struct {
		Stages []struct {
			OnEnter struct{ Run struct{ Command string } } `yaml:"on_enter"`
		}
	}
	testenv.Must(t, yaml.Unmarshal([]byte(blocks[2][1]), &workflow))
	stage := "true; " + workflow.Stages[0].OnEnter.Run.Command

	r := newRig(t, gateway.Find(t, gateway.Pinned()[0]))
	r.Setenv("PATH=" + r.Path(".local/bin") + ":" + r.Home.Release.Path())
	url, sum := r.publish()
	if output, ok := r.exec(r.commands().Install(url, strings.Repeat("0", 64))); ok {
		t.Fatalf("an archive with another checksum was installed: %s", output)
	}
	r.mustExec(r.commands().Install(url, sum))
	if output := r.mustExec(r.commands().Install(url+".gone", sum)); !strings.Contains(output, "could not be downloaded") {
		t.Errorf("a failed download says %q", output)
	}
	r.mustExec(r.commands().KeepAlive())
	if r.Read(".openclaw/gateway.log") != "" || r.Status().Run != nil {
		t.Error("the keep-alive started a gateway ahead of the bootstrap")
	}

	if output, ok := r.exec(stage); ok || !strings.HasPrefix(output, "workspace incomplete: repository acme/api is missing") || !strings.HasSuffix(output, `{"status":"fail"}`) {
		t.Errorf("on a missing repository the stage prints %q", output)
	}
	r.Checkout("acme/api")
	if output := r.mustExec("true; { " + stage + "; } | tail -1"); !strings.HasSuffix(output, `{"status":"ok"}`) {
		t.Errorf("on a healthy workspace the stage prints %q", output)
	}

	r.mustExec(r.commands().StartGateway())
	var doc report.Document
	out, err := r.Exec(testenv.Program(t, "bash"), "-c", "bash -c "+readStatus).Output()
	testenv.Must(t, err)
	testenv.Must(t, json.Unmarshal(out, &doc))
	if !doc.Ready() {
		t.Errorf("the status by exec is %s", out)
	}
}

// The image's step runs on throw-away overlays, and then what the hub's install step needs of it.
func TestTheImageSuitsTheHub(t *testing.T) {
	testenv.NeedRoot(t, "to mount overlays")
	testenv.Program(t, "sudo")
	node := filepath.Dir(gateway.Find(t, gateway.Pinned()[0]).Node)
	step := regexp.MustCompile(`(?s)RUN (useradd .*?)\n\n`).FindStringSubmatch(projectFile(t, "examples/daytona/Dockerfile"))
	if step == nil {
		t.Fatal("the Dockerfile makes no user")
	}
	cmd := exec.Command("sh", "-ec", `mount -t tmpfs tmpfs "$1"
		for dir in /etc /home /usr/local /var/log; do
			mkdir -p "$1$dir/upper" "$1$dir/work"
			mount -t overlay overlay -o "lowerdir=$dir,upperdir=$1$dir/upper,workdir=$1$dir/work" $dir
		done
		rm -rf /usr/local/share/nvm
		ln -sf "$2/node" "$2/npm" /usr/local/bin
		`+step[1]+`
		su daytona -c 'bin=/usr/local/share/nvm/current/bin; sudo -n env PATH=$bin:$PATH $bin/npm --version && echo $HOME'`, "image", t.TempDir(), node)
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	if out, err := cmd.CombinedOutput(); err != nil || !strings.HasSuffix(string(out), "/home/daytona\n") {
		t.Errorf("%v: %s", err, out)
	}
}
