package kube

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/clawguest/clawguest/testenv"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// podJSONOf converts a pod's YAML, in which T90 stands for 90 seconds after epoch.
func podJSONOf(t testing.TB, text string) []byte {
	t.Helper()
	text = regexp.MustCompile(`\bT\d+\b`).ReplaceAllStringFunc(text, func(word string) string {
		seconds, _ := strconv.Atoi(word[1:])
		return strconv.Quote(epoch.Add(time.Duration(seconds) * time.Second).Format(time.RFC3339))
	})
	var object any
	testenv.Must(t, yaml.Unmarshal([]byte(text), &object))
	content, err := json.Marshal(object)
	testenv.Must(t, err)
	return content
}

func podOf(t testing.TB, text string) *pod {
	t.Helper()
	var p pod
	testenv.Must(t, json.Unmarshal(podJSONOf(t, text), &p))
	return &p
}

// podVersion is one version of a pod: the YAML of its agent's status, of more of its status, and of more of its metadata.
type podVersion struct {
	agent, status, metadata string
	gone                    bool
}

func (v podVersion) yaml() string {
	return fmt.Sprintf(`
metadata: {name: p, creationTimestamp: T0, %s}
spec: {terminationGracePeriodSeconds: 30, containers: [{name: agent}, {name: sidecar}]}
status: {containerStatuses: [{name: agent, %s}], %s}`, v.metadata, v.agent, v.status)
}

const (
	running  = `containerID: c1, state: {running: {startedAt: T1}}`
	pending  = `state: {waiting: {reason: ContainerCreating}}`
	lost     = `containerID: c1, state: {terminated: {reason: ContainerStatusUnknown, exitCode: 137, startedAt: null}}`
	evicted  = `phase: Failed, reason: Evicted`
	deleting = `deletionTimestamp: T120, deletionGracePeriodSeconds: 30`
	// The API server moves the time when it completes a deletion.
	deleted = `deletionTimestamp: T140, deletionGracePeriodSeconds: 0`
)

func terminated(fields string) string {
	return "{terminated: {containerID: c1, startedAt: T1, finishedAt: T100, " + fields + "}}"
}

func ended(fields string) string { return "containerID: c1, state: " + terminated(fields) }

func waiting(reason string) string { return "state: {waiting: {reason: " + reason + "}}" }

func disrupted(reason string, more ...string) string {
	return `conditions: [{type: DisruptionTarget, status: "True", reason: ` + reason + `}, ` + strings.Join(more, ", ") + `]`
}

func initContainer(status string) string {
	return "initContainerStatuses: [{name: init, " + status + "}]"
}

func describeEnding(e ending) string {
	words := []string{e.Reason, string(e.Class), e.ClassReason}
	if e.ExitCode != nil {
		words = append(words, strconv.Itoa(*e.ExitCode))
	}
	if e.Unconfirmed {
		words = append(words, "unconfirmed")
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

const oom = "reason: OOMKilled, exitCode: 137"

// Each case gives a pod's versions in order, and all that the receiver is told.
var endingCases = map[string]struct {
	versions []podVersion
	want     string
}{
	"healthy":                    {[]podVersion{{agent: pending}, {agent: waiting("PodInitializing")}, {agent: running}}, ""},
	"completed":                  {[]podVersion{{agent: ended("exitCode: 0"), status: "phase: Succeeded"}, {agent: ended("exitCode: 0"), metadata: deleted, gone: true}}, "exited 0"},
	"killed for memory":          {[]podVersion{{agent: ended(oom), status: "phase: Running"}, {agent: ended(oom), status: evicted}}, "oom_killed 137"},
	"outlived a kill for memory": {[]podVersion{{agent: ended("reason: OOMKilled, exitCode: 0")}}, "exited 0"},
	"exit code out of range":     {[]podVersion{{agent: ended("exitCode: -1")}}, "exited"},

	"restarted unseen": {[]podVersion{{agent: "containerID: c2, state: {running: {startedAt: T101}}, lastState: " + terminated(oom)}}, "oom_killed 137"},
	"crash loop, then deleted": {[]podVersion{
		{agent: ended("exitCode: 1")},
		{agent: "containerID: c1, " + waiting("CrashLoopBackOff") + ", lastState: " + terminated("exitCode: 1")},
		{agent: "containerID: c2, state: {terminated: {containerID: c2, exitCode: 2}}, lastState: " + terminated("exitCode: 1")},
		{agent: "containerID: c2, " + waiting("CrashLoopBackOff") + ", lastState: {terminated: {containerID: c2, exitCode: 2}}", metadata: deleted, gone: true},
	}, "exited 1; exited 2"},
	"two ends at once": {[]podVersion{{agent: "state: {terminated: {containerID: c2, exitCode: 2}}, lastState: " + terminated(oom)}}, "oom_killed 137; exited 2"},

	"our message":     {[]podVersion{{agent: ended(`exitCode: 1, message: "model_auth: anything [billing]\nmore"`)}}, "exited model_auth billing 1"},
	"made-up reason":  {[]podVersion{{agent: ended(`exitCode: 1, message: "model_auth: anything [my_secret]"`)}}, "exited model_auth 1"},
	"agent's message": {[]podVersion{{agent: ended(`exitCode: 1, message: "error: my secret"`)}}, "exited 1"},

	"evicted":                 {[]podVersion{{agent: ended("exitCode: 143"), status: evicted}}, "evicted 143"},
	"evicted, and told late":  {[]podVersion{{agent: ended("exitCode: 143")}, {agent: ended("exitCode: 143"), status: evicted}}, "exited 143; evicted 143"},
	"evicted, container lost": {[]podVersion{{agent: lost + ", lastState: {terminated: {reason: ContainerStatusUnknown, exitCode: 137}}", status: evicted}}, "evicted"},
	"evicted long after its end": {[]podVersion{{agent: ended("exitCode: 1"),
		status: evicted + ", " + initContainer("state: {terminated: {exitCode: 143, finishedAt: T900}}")}}, "exited 1"},
	"deadline":       {[]podVersion{{agent: ended("exitCode: 0"), status: "phase: Failed, reason: DeadlineExceeded"}}, "deadline 0"},
	"node shut down": {[]podVersion{{agent: ended("exitCode: 143"), status: "reason: Terminated, " + disrupted("TerminationByKubelet")}}, "node_lost 143"},
	"node restarted": {[]podVersion{{agent: ended("reason: Unknown, exitCode: 255")}}, "exited"},

	"being deleted":             {[]podVersion{{agent: running, metadata: "deletionTimestamp: T990, deletionGracePeriodSeconds: 30"}}, ""},
	"deleted":                   {[]podVersion{{agent: running, metadata: "deletionTimestamp: T990, deletionGracePeriodSeconds: 900"}, {agent: ended("exitCode: 1"), metadata: deleted, gone: true}}, "deleted 1"},
	"deleted after its end":     {[]podVersion{{agent: ended("exitCode: 1"), metadata: deleted, gone: true}}, "exited 1"},
	"deleted after a kill":      {[]podVersion{{agent: ended("exitCode: 137")}, {agent: ended("exitCode: 137"), metadata: deleted, gone: true}}, "exited 137"},
	"deleted by force":          {[]podVersion{{agent: running, gone: true}}, "deleted unconfirmed"},
	"deleted, never confirmed":  {[]podVersion{{agent: running, metadata: deleting}}, "deleted unconfirmed"},
	"drained":                   {[]podVersion{{agent: ended("exitCode: 143"), status: disrupted("EvictionByEvictionAPI"), metadata: deleting}}, "evicted 143"},
	"eviction that did not end": {[]podVersion{{agent: running, status: disrupted("PreemptionByScheduler")}}, ""},
	"tainted, on a living node": {[]podVersion{
		{agent: running, metadata: "deletionTimestamp: T990, deletionGracePeriodSeconds: 900",
			status: disrupted("DeletionByTaintManager", `{type: Ready, status: "False"}`, `{type: ContainersReady, status: "False"}`)},
		{agent: ended("exitCode: 143"), status: disrupted("DeletionByTaintManager"), metadata: deleting},
	}, "evicted 143"},
	"node silent": {[]podVersion{{agent: running, metadata: "deletionTimestamp: T990",
		status: disrupted("DeletionByTaintManager", `{type: Ready, status: "False"}`, `{type: ContainersReady, status: "True"}`)}}, "node_lost unconfirmed"},
	"node removed": {[]podVersion{{agent: running, status: "phase: Failed, " + disrupted("DeletionByPodGC")}}, "node_lost unconfirmed"},

	"no image, then deleted": {[]podVersion{{agent: waiting("ErrImagePull")}, {agent: waiting("ImagePullBackOff")}, {agent: waiting("ImagePullBackOff"), gone: true}}, "exited start_failed image"},
	"no image, then a run":   {[]podVersion{{agent: waiting("ErrImagePull")}, {agent: running}, {agent: ended(oom)}}, "exited start_failed image; oom_killed 137"},
	"no Secret":              {[]podVersion{{agent: waiting("CreateContainerConfigError")}}, "exited start_failed container"},
	"no such command":        {[]podVersion{{agent: ended("reason: StartError, exitCode: 128")}}, "exited start_failed container"},
	"refused by the node":    {[]podVersion{{status: "phase: Failed, reason: OutOfmemory"}}, "exited start_failed container"},
	"init container's image, and then its work": {[]podVersion{
		{agent: pending, status: initContainer(waiting("ImagePullBackOff"))},
		{agent: pending, status: initContainer(ended("exitCode: 1"))},
		{agent: pending, status: initContainer(waiting("CrashLoopBackOff") + ", lastState: " + terminated("exitCode: 1"))},
	}, "exited start_failed image; exited start_failed init_container"},
	"init container that worked at last": {[]podVersion{{agent: pending, status: initContainer(ended("exitCode: 0") + ", lastState: " + terminated("exitCode: 1"))}}, ""},
	"native sidecar that fails":          {[]podVersion{{agent: running, status: initContainer(ended(oom))}}, ""},
}

func TestEndings(t *testing.T) {
	now := epoch.Add(1000 * time.Second)
	for name, c := range endingCases {
		t.Run(name, func(t *testing.T) {
			tab, key := newTable(nil), podKey{guest: "a.p"}
			var told []string
			for _, v := range c.versions {
				var goneAt time.Time
				if v.gone {
					goneAt = now
				}
				tab.put(key, podOf(t, v.yaml()), goneAt)
				// The second round shows that nothing is told twice.
				for range 2 {
					tab.update(key, func(p *trackedPod) {
						for _, e := range p.untold(now) {
							told, p.told = append(told, describeEnding(e)), e.key()
						}
					})
				}
			}
			if got := strings.Join(told, "; "); got != c.want {
				t.Errorf("the receiver is told %q, and should be told %q", got, c.want)
			}
		})
	}
}

func FuzzPod(f *testing.F) {
	for _, c := range endingCases {
		f.Add(podJSONOf(f, c.versions[0].yaml()))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var p pod
		if json.Unmarshal(data, &p) != nil {
			return
		}
		for _, e := range (trackedPod{pod: &p, deletionBegan: p.deletionBegan()}).endings(epoch) {
			e.StartedAt, e.FinishedAt = time.Time{}, time.Time{}
			testenv.Must(t, e.Check())
		}
	})
}
