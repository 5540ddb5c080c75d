//go:build real

package bench_test

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/pods"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// BenchmarkPodWatcher measures the hub's memory with 10,000 made-up pods in a real API server, and
// then the time from the write of a container's end to its cause at the hub.
func BenchmarkPodWatcher(b *testing.B) {
	api := pods.Start(b, "agents")
	api.Install(b, "kubernetes.namespaces={agents}")
	hub := api.NewHub(b, api.URL)
	hub.Start()
	pods.AwaitWatching(b, hub, true)
	figures := map[string]float64{"empty-MiB": hub.Process.MiB("RssAnon")}
	hub.Process.Signal(syscall.SIGTERM).Wait()

	// With these variables a pod has about 8 kB of JSON, as a real one does.
	var variables []string
	for i := range 40 {
		variables = append(variables, fmt.Sprintf("{name: SETTING_%d, value: %s}", i, strings.Repeat("x", 60)))
	}
	var writers errgroup.Group
	writers.SetLimit(8)
	for i := range scaled(10_000) {
		writers.Go(func() error {
			return api.Try(http.MethodPost, "/api/v1/namespaces/agents/pods", fmt.Sprintf(
				"{metadata: {name: made-up-%d, %s}, spec: {nodeName: node-1, containers: [{name: agent, image: agent, env: [%s]}]}}", i, pods.Selected, strings.Join(variables, ", ")), nil)
		})
	}
	testenv.Must(b, writers.Wait())
	began := time.Now()
	hub.Start()
	pods.AwaitWatching(b, hub, true)
	figures["list-ms"] = milliseconds(time.Since(began))

	for name, end := range map[string]string{"oom": pods.OOMKilled, "sigkill": "reason: Error, exitCode: 137"} {
		var times []time.Duration
		for i := range 20 {
			pod := api.Create(b, "agents", fmt.Sprint(name, "-", i), pods.Selected).StartAgent()
			s, id := sandbox.New(b), "agents."+pod.Name
			s.Setenv("CLAWGUEST_HUB=grpc://"+hub.Address, "CLAWGUEST_HUB_TOKEN_FILE="+s.Write("token", pod.Token("clawguest")))
			run := s.Start("run", "--", "sleep", "1000")
			hub.Await(b, id, sandbox.Running)
			pods.NextSecond()
			run.Signal(syscall.SIGKILL).Wait()
			began := time.Now()
			pod.EndAgent(end)
			for hub.Guest(b, id).Status != report.StatusStopped {
				if time.Since(began) > testenv.Patience {
					b.Fatalf("the hub has no cause for %s", id)
				}
				time.Sleep(time.Millisecond)
			}
			times = append(times, time.Since(began))
		}
		figures[name+"-p50-ms"], figures[name+"-max-ms"] = quantile(times, 0.5), quantile(times, 1)
	}
	figures["hub-MiB"], figures["peak-rss-MiB"] = hub.Process.MiB("RssAnon"), hub.Process.MiB("VmHWM")
	show(b, figures)
}
