//go:build real

package watcher_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/pgserver"
	"github.com/clawguest/clawguest/testenv/pods"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// An API server is dear to start, so these share one. Each has its own release of the chart, and its own namespaces.
func TestRealWatcher(t *testing.T) {
	t.Parallel()
	api := pods.Start(t, "a", "b", "platform", "unwatched", "c", "r", "agents")
	for name, c := range map[string]struct {
		release string
		test    func(*testing.T, *pods.API)
	}{
		"pods": {"a", testPods}, "catch-up": {"c", testCatchUp}, "replicas": {"r", testReplicas}, "chart": {"default", testInstalledChart},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.test(t, api.WithRelease(c.release))
		})
	}
}

func testPods(t *testing.T, api *pods.API) {
	api.Install(t, "kubernetes.namespaces={a,b}", "kubernetes.fleets[0].namespace=platform", "kubernetes.fleets[0].prefix=sbx-", "kubernetes.fleets[0].selector=app=sandbox")
	hub := api.NewHub(t, api.URL)
	hub.Start()
	pods.AwaitWatching(t, hub, true)

	cases := map[string]func(t *testing.T, name string){
		"tokens": func(t *testing.T, _ string) { testTokens(t, api, hub) },
		"oom-beside-a-sidecar": func(t *testing.T, name string) {
			owner := `ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-5d4f8, uid: "1", controller: true}]`
			pod := api.Create(t, "a", name, `labels: {clawguest/guest: "true", pod-template-hash: 5d4f8}, `+owner)
			g, namesake := startGuest(t, hub, pod), startGuest(t, hub, api.Create(t, "b", name, pods.Selected))
			if labels := hub.Guest(t, g.id).Labels; !maps.Equal(labels, map[string]string{"namespace": "a", "node": "node-1", "workload": "web"}) {
				t.Errorf("the labels are %v", labels)
			}
			g.kill()
			pod.EndAgent(pods.OOMKilled)
			if limit := hub.Await(t, g.id, oomKilled).Failure.Evidence.LimitBytes; limit != 512<<20 {
				t.Errorf("the limit is %d", limit)
			}
			awaitEvents(t, pod, "oom_killed")
			if shown := api.Kubectl(t, "", "describe", "pod", "-n", "a", name); !strings.Contains(shown, "killed for lack of memory") {
				t.Errorf("kubectl describe shows:\n%s", shown)
			}
			hub.Await(t, namesake.id, sandbox.Running)
		},
		"sidecar-ends": func(t *testing.T, name string) {
			pod := api.Create(t, "a", name, pods.Selected)
			g := startGuest(t, hub, pod)
			pod.SetStatus(`containerStatuses: [{name: sidecar, state: {terminated: {` + pods.OOMKilled + `}}}, {name: agent, state: {running: {}}}]`)
			awaitWatcher(t, api, hub, "a", name+"-marker")
			if doc := hub.Guest(t, g.id); doc.Terminal || doc.LastFailure != nil {
				t.Errorf("the sidecar's end gave the guest %+v", doc)
			}
		},
		"restarted-before-the-hub-hears": func(t *testing.T, name string) {
			pod := api.Create(t, "a", name, pods.Selected)
			first := startGuest(t, hub, pod)
			first.kill()
			pod.NoteEnd(pods.OOMKilled)
			second := newGuest(t, hub, pod, pod.Token("clawguest")).start(t, hub)
			pod.StartAgent()
			hub.Await(t, second.id, func(doc report.Document) bool {
				return sandbox.Running(doc) && doc.LastFailure != nil && doc.LastFailure.Class == report.OOMKilled
			})
		},
		"evicted": func(t *testing.T, name string) {
			pod := api.Create(t, "a", name, pods.Selected)
			g := startGuest(t, hub, pod)
			g.kill()
			pod.EndAgent("reason: Error, exitCode: 137")
			pod.SetStatus("phase: Failed, reason: Evicted")
			hub.Await(t, g.id, endedWith(report.Terminated, "evicted"))
		},
		"deadline-of-a-job": func(t *testing.T, name string) {
			jobs := "/apis/batch/v1/namespaces/a/jobs"
			api.Call(t, http.MethodPost, jobs, `{metadata: {name: slow}, spec: {activeDeadlineSeconds: 60, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}`, nil)
			api.Call(t, http.MethodPatch, jobs+"/slow/status", fmt.Sprintf("status: {startTime: %q}", time.Now().Add(-time.Minute).Format(time.RFC3339)), nil)
			pod := api.Create(t, "a", name, pods.Selected+`, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: slow, uid: "1", controller: true}]`)
			g := startGuest(t, hub, pod)
			pod.Delete(600)
			g.kill()
			pod.EndAgent("reason: Error, exitCode: 137")
			hub.Await(t, g.id, endedWith(report.Terminated, "deadline"))
		},
		"node-lost": func(t *testing.T, name string) {
			pod := api.Create(t, "a", name, pods.Selected)
			g := startGuest(t, hub, pod)
			g.kill()
			pod.SetStatus(`conditions: [{type: Ready, status: "False"}, {type: ContainersReady, status: "True"}, {type: DisruptionTarget, status: "True", reason: DeletionByTaintManager}]`)
			pod.Delete(600)
			hub.Await(t, g.id, endedWith(report.Terminated, "node_lost"))
		},
		"gone-before-its-last-report": func(t *testing.T, name string) {
			pod := api.Create(t, "a", name, pods.Selected)
			g := startGuest(t, hub, pod)
			pod.Delete(0)
			awaitWatcher(t, api, hub, "a", name+"-marker")
			g.Kill(g.agent, syscall.SIGSEGV)
			hub.Await(t, g.id, sandbox.Is(report.StatusStopped, report.Crashed))
		},
		"label-removed": func(t *testing.T, name string) {
			pod := api.Create(t, "a", name, pods.Selected)
			g := startGuest(t, hub, pod)
			g.kill()
			api.Call(t, http.MethodPatch, pod.Path(), "metadata: {labels: null}", nil)
			awaitWatcher(t, api, hub, "a", name+"-marker")
			hub.Await(t, g.id, sandbox.Is(report.StatusOffline, report.GuestLost))
		},
		"failure-of-a-living-pod": func(t *testing.T, name string) {
			pod := api.Create(t, "a", name, pods.Selected).StartAgent()
			awaitWatcher(t, api, hub, "a", name+"-marker")
			newGuest(t, hub, pod, pod.Token("clawguest")).Do("run", "--deliver-timeout=5m", "--tool", "secret-name", "--", "true").Want(125)
			awaitEvents(t, pod, "tool_missing")
			if events := causesIn(pod); strings.Contains(events[0], "secret-name") {
				t.Errorf("the Event has the guest's text: %q", events)
			}
		},
		"image-pulled-late": func(t *testing.T, name string) {
			pod := api.Create(t, "a", name, pods.Selected)
			for _, reason := range []string{"ErrImagePull", "ImagePullBackOff"} {
				pod.SetStatus("containerStatuses: [{name: agent, state: {waiting: {reason: " + reason + "}}}]")
				hub.Await(t, "a."+name, endedWith(report.StartFailed, "image"))
			}
			startGuest(t, hub, pod)
			awaitEvents(t, pod, "start_failed (image)")
		},
		"init-container": func(t *testing.T, name string) {
			pod := api.Create(t, "a", name, pods.Selected)
			pod.SetStatus("initContainerStatuses: [{name: init, state: {waiting: {reason: ErrImagePull}}}]")
			hub.Await(t, "a."+name, endedWith(report.StartFailed, "image"))
			pod.SetStatus("phase: Failed, initContainerStatuses: [{name: init, state: {terminated: {exitCode: 1}}}]")
			hub.Await(t, "a."+name, endedWith(report.StartFailed, "init_container"))
		},
		"selected-late": func(t *testing.T, _ string) {
			pod := api.Create(t, "platform", "sbx-late", "").StartAgent()
			s := sandbox.New(t)
			hub.Enrol(s, "grpc", pod.Name)
			s.Do("run", "--deliver-timeout=5m", "--tool", "absent", "--", "true").Want(125)
			testenv.Eventually(t, func() error {
				if !strings.Contains(hub.Process.Output(), "guest=sbx-late") {
					return errors.New("the failure has not been announced")
				}
				return nil
			})
			api.Call(t, http.MethodPatch, pod.Path(), "metadata: {labels: {app: sandbox}}", nil)
			awaitEvents(t, pod, "tool_missing")
		},
		"never-spoke": func(t *testing.T, name string) {
			api.Create(t, "a", name, pods.Selected).StartAgent().EndAgent(`exitCode: 125, message: "workspace_incomplete: task text [missing]\nmore task text"`)
			doc := hub.Await(t, "a."+name, endedWith(report.WorkspaceIncomplete, "missing"))
			if _, shown := hub.Call(t, http.MethodGet, "/v1/guests/"+doc.ID, ""); strings.Contains(shown, "task text") || doc.Labels["workload"] != name {
				t.Errorf("the hub shows %s", shown)
			}
		},
		"completed": func(t *testing.T, name string) {
			pod := api.Create(t, "a", name, pods.Selected).StartAgent()
			newGuest(t, hub, pod, pod.Token("clawguest")).Do("run", "--deliver-timeout=5m", "--", "true").Want(0)
			pod.EndAgent("reason: Completed, exitCode: 0")
			pod.Delete(0)
			awaitWatcher(t, api, hub, "a", name+"-marker")
			if doc := hub.Guest(t, "a."+name); doc.Status != report.StatusStopped || doc.LastFailure != nil || len(causesIn(pod)) > 0 {
				t.Errorf("a healthy Job has %+v, and the Events %q", doc, pod.Events())
			}
		},
		"sbx-fleet": func(t *testing.T, name string) {
			pod := api.Create(t, "platform", name, "labels: {app: sandbox}").StartAgent()
			g := &guest{Sandbox: sandbox.New(t), id: name}
			hub.Enrol(g.Sandbox, "http", name)
			g.start(t, hub)
			// Neither another namespace's pod of that name, nor the fleet's pod with another's id as its name, has a say.
			victim := startGuest(t, hub, api.Create(t, "a", "victim", pods.Selected))
			api.Create(t, "platform", "a.victim", "labels: {app: sandbox}").StartAgent().EndAgent(pods.OOMKilled)
			api.Create(t, "b", name, `labels: {app: sandbox, clawguest/guest: "true"}`).StartAgent().EndAgent(pods.OOMKilled)
			hub.Await(t, "b."+name, oomKilled)
			if doc := hub.Guest(t, name); doc.Terminal {
				t.Errorf("another namespace's pod gave the guest %+v", doc)
			}
			g.kill()
			pod.EndAgent("reason: Error, exitCode: 137")
			hub.Await(t, name, endedWith(report.Exited, "sandbox"))
			if doc := hub.Guest(t, victim.id); doc.Terminal {
				t.Errorf("a fleet's pod gave another namespace's guest %+v", doc)
			}
		},
	}
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, name)
		})
	}
	t.Cleanup(func() {
		if log := hub.Process.Output(); t.Failed() || strings.Contains(log, "forbidden") {
			t.Errorf("the hub's log:\n%s", log)
		}
	})
}

func testCatchUp(t *testing.T, api *pods.API) {
	const selected = "labels: {team: c}"
	api.Install(t, "kubernetes.allNamespaces=true", "kubernetes.selector=team=c")
	cable := newCable(t, api)
	hub := api.NewHub(t, cable.url)
	hub.Start()
	all, guests := map[string]*pods.Pod{}, map[string]*guest{}
	for _, name := range []string{"earlier", "killed", "deleted", "replaced", "healthy"} {
		all[name] = api.Create(t, "c", name, selected)
		guests[name] = startGuest(t, hub, all[name])
	}
	guests["earlier"].kill()
	all["earlier"].EndAgent(pods.OOMKilled)
	awaitEvents(t, all["earlier"], "oom_killed")
	hub.Process.Signal(syscall.SIGTERM).Wait().Want(0)

	for _, name := range []string{"killed", "deleted", "replaced"} {
		guests[name].kill()
	}
	all["killed"].EndAgent(pods.OOMKilled)
	all["deleted"].Delete(0)
	all["replaced"].Delete(0)
	successor := api.Create(t, "c", "replaced", selected)

	// The hub starts without the API server, and meanwhile refuses nobody.
	cable.setUnplugged(true)
	hub.Start()
	pods.AwaitWatching(t, hub, false)
	if status := deliver(t, hub, "c.healthy", all["healthy"].Token("clawguest")); !strings.HasPrefix(status, "503") {
		t.Errorf("without the API server, a new token gets %s", status)
	}
	cable.setUnplugged(false)
	startGuest(t, hub, successor)

	hub.Await(t, "c.killed", oomKilled)
	hub.Await(t, "c.deleted", endedWith(report.Terminated, "deleted"))
	hub.Await(t, "c.replaced", func(doc report.Document) bool {
		return sandbox.Running(doc) && doc.LastFailure != nil && doc.LastFailure.Reason == "deleted"
	})
	hub.Await(t, "c.healthy", sandbox.Running)
	awaitEvents(t, all["killed"], "oom_killed")
	awaitEvents(t, all["earlier"], "oom_killed")

	// What happens while the watch is broken arrives once it is back.
	cable.setUnplugged(true)
	guests["healthy"].kill()
	all["healthy"].Delete(0)
	cable.setUnplugged(false)
	hub.Await(t, "c.healthy", endedWith(report.Terminated, "deleted"))
}

func testReplicas(t *testing.T, api *pods.API) {
	database := pgserver.Start(t).Database(t)
	api.Install(t)
	var replicas []*sandbox.Hub
	for range 2 {
		replica := api.NewHub(t, api.URL, "CLAWGUEST_HUB_DATABASE="+database)
		replica.Flags, replicas = append(replica.Flags, "--drain=0"), append(replicas, replica)
		replica.Launch()
	}
	for _, replica := range replicas {
		replica.AwaitListening()
		pods.AwaitWatching(t, replica, true)
	}

	first, second := api.Create(t, "r", "first", pods.Selected), api.Create(t, "r", "second", pods.Selected)
	firstGuest, secondGuest := startGuest(t, replicas[0], first), startGuest(t, replicas[1], second)
	firstGuest.kill()
	first.EndAgent(pods.OOMKilled)
	for _, replica := range replicas {
		replica.Await(t, "r.first", oomKilled)
	}
	awaitEvents(t, first, "oom_killed")

	// A new replica learns from the database of a pod that it never saw.
	replicas[0].Kill()
	replicas[1].Process.Signal(syscall.SIGTERM).Wait().Want(0)
	secondGuest.kill()
	second.Delete(0)
	replicas[0].Start()
	replicas[0].Await(t, "r.second", endedWith(report.Terminated, "deleted"))
	awaitWatcher(t, api, replicas[0], "r", "marker")
	awaitEvents(t, first, "oom_killed")
	var history struct {
		Failures []struct {
			Class report.Class
			Count int
		}
	}
	_, answer := replicas[0].Call(t, http.MethodGet, "/v1/failures", "")
	testenv.Must(t, json.Unmarshal([]byte(answer), &history))
	counts := map[report.Class]int{}
	for _, failure := range history.Failures {
		counts[failure.Class] += failure.Count
	}
	if counts[report.OOMKilled] != 2 || counts[report.Terminated] != 1 {
		t.Errorf("the two pods and the marker should count once each in %v", counts)
	}
}
