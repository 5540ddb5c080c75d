//go:build real

package gateway_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/model"
)

func TestTurnRunsAndLeavesNothingBehind(t *testing.T) {
	var stray, dir string
	gateway.EachRelease(t, func(t *testing.T, release gateway.Release) {
		server := model.Start(t)
		server.On("[stray]", model.Exec("setsid sleep 600 >/dev/null 2>&1 & echo $! > stray.pid; echo started"), model.Text("Left one."))
		home := gateway.NewHome(t, release.Lean(), server.URL())
		home.Start(t)
		client := home.Connect(t)

		if reply := client.Turn(t, client.NewSession(t), "[stray] Go."); reply != "Left one." {
			t.Errorf("reply = %q", reply)
		}
		requests := server.Requests("[stray]")
		if len(requests) != 2 || !strings.Contains(requests[1].ToolResults[0], "started") {
			t.Fatalf("the model got %d requests, want 2, the second with the command's output", len(requests))
		}
		pid, err := os.ReadFile(filepath.Join(home.Workspace, "stray.pid"))
		testenv.Must(t, err)
		stray, dir = strings.TrimSpace(string(pid)), home.Dir
	})
	if stray == "" {
		return
	}
	if command, _ := os.ReadFile(fmt.Sprintf("/proc/%s/cmdline", stray)); len(command) > 0 {
		t.Errorf("process %s outlived its home: %q", stray, command)
	}
	if _, err := os.Stat(dir); err == nil {
		t.Errorf("%s is still there", dir)
	}
}
