//go:build real

package guest_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/cgroups"
	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// awaitMeasured waits until the running guest has seen a process of at least that size.
func awaitMeasured(s *sandbox.Sandbox, name string, size int64) {
	s.T.Helper()
	testenv.Eventually(s.T, func() error {
		var history struct{ Largest []report.ProcessSize }
		_ = json.Unmarshal([]byte(s.Read(".clawguest/history.json")), &history) // it may not be there yet
		largest := history.Largest
		if !slices.ContainsFunc(largest, func(p report.ProcessSize) bool { return p.Name == name && p.Bytes >= size }) {
			return fmt.Errorf("the largest processes are %v", largest)
		}
		return nil
	})
}

func TestTheClimbStaysWithTheFailure(t *testing.T) {
	const limit, held = 128 << 20, 60 << 20
	s, hub := parallel(t), sandbox.StartHub(t)
	hub.Enrol(s, "grpc", "c1")
	s.Limit(cgroups.Limits{Memory: limit})
	s.Start("run", "--linger", "1h", "--sidecar", "bridge=sleep 1000", "--", sandbox.Victim(t), "hold=60", "await=go", "hog")
	awaitMeasured(s, report.Agent, held)
	s.Write("go", "")
	hub.Await(t, "c1", sandbox.Has(report.OOMKilled))
	hub.Kill()
	hub.Start()

	evidence := hub.Await(t, "c1", sandbox.Has(report.OOMKilled)).Failure.Evidence.PostMortem
	curve := evidence.Memory
	if len(curve) < 3 || curve[0].UsedBytes >= held || curve[len(curve)-1] != (report.MemorySample{UsedBytes: limit}) {
		t.Errorf("the curve is %v", curve)
	}
	if largest := evidence.Largest; largest[0].Name != report.Agent || largest[0].Bytes < held {
		t.Errorf("the largest processes are %v", largest)
	}
	t.Log(s.Do("postmortem").Want(0, "of a limit of 128 MiB", "128 MiB  ####").Stdout)
}

func TestSignaturesOfNode(t *testing.T) {
	s := sandbox.WithOpenClaw(t, gateway.Find(t, gateway.Versions()[0]).Lean())
	for script, want := range map[string]string{
		`require("left-pad")`:                           "missing_module uncaught_exception",
		`require("fs").writeFileSync("/dev/full", "x")`: "disk_full uncaught_exception",
		`(function f() { f() })()`:                      "stack_overflow uncaught_exception",
		`Promise.reject(1)`:                             "unhandled_rejection uncaught_exception",
		`net.createServer().listen(0, "127.0.0.1", function () { net.createServer().listen(this.address().port, "127.0.0.1") })`: "port_in_use uncaught_exception",
		`process.exit(1)`: "",
	} {
		s.Do("run", "--", "node", "-e", script).Want(1)
		failure := s.Expect(sandbox.Is(report.StatusStopped, report.Exited)).Failure
		equal(t, script, strings.Join(failure.Evidence.PostMortem.Signatures, " "), want)
	}
}

func TestASealedPostMortemLeavesAFullDisk(t *testing.T) {
	s, hub, key := sandbox.New(t), sandbox.StartHub(t), newAgeKey(t)
	hub.Enrol(s, "http", "c1")
	s.MountWorkspace("size=1m")
	s.Setenv("CLAWGUEST_STATE_DIR=" + s.Workspace + "/state")
	s.Do("run", "--seal-to", key.public, "--workspace", s.Dir, "--deliver-timeout", "1m", "--", "sh", "-c", "cat /dev/zero >"+s.Workspace+"/big").Want(1)
	key.open(hub, "disk_full: ")
}
