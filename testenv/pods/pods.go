// Package pods plays the kubelet's part against a real API server: it makes pods and writes
// their status, for a hub that has the permissions of the real chart. It is not Go API.
package pods

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/kube"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// API is an API server with no controllers and no nodes.
type API struct {
	*kube.Cluster
	admin *http.Client
	// release is the namespace of the chart.
	release string
}

// Start runs an API server with those namespaces until the test ends.
func Start(t testing.TB, namespaces ...string) *API {
	t.Helper()
	a := &API{Cluster: kube.StartAPIServer(t), release: "default"}
	config, err := clientcmd.BuildConfigFromFlags("", a.Kubeconfig)
	testenv.Must(t, err)
	a.admin, err = rest.HTTPClientFor(config)
	testenv.Must(t, err)
	for _, name := range namespaces {
		a.Call(t, http.MethodPost, "/api/v1/namespaces", "metadata: {name: "+name+"}", nil)
		a.Call(t, http.MethodPost, "/api/v1/namespaces/"+name+"/serviceaccounts", "metadata: {name: default}", nil)
	}
	return a
}

// WithRelease returns an API that has its chart in another namespace, so that several hubs can share one server.
func (a *API) WithRelease(namespace string) *API {
	return &API{Cluster: a.Cluster, admin: a.admin, release: namespace}
}

// Try makes a request as the administrator. body is YAML, and for a PATCH it is merged into the object.
func (a *API) Try(method, path, body string, result any) error {
	var object any
	if err := yaml.Unmarshal([]byte(body), &object); err != nil {
		return fmt.Errorf("%w in %s", err, body)
	}
	var content []byte
	if object != nil {
		content, _ = json.Marshal(object)
	}
	request, err := http.NewRequest(method, a.URL+path, bytes.NewReader(content))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := a.admin.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("%s %s: %s", method, path, answer)
	case result == nil:
		return nil
	}
	return json.Unmarshal(answer, result)
}

// Call is [API.Try] for a request that must work.
func (a *API) Call(t testing.TB, method, path, body string, result any) {
	t.Helper()
	testenv.Must(t, a.Try(method, path, body, result))
}

// Chart returns the folder of the hub's chart.
func Chart(t testing.TB) string { return filepath.Join(testenv.Root(t), "deploy", "chart") }

// Install installs or upgrades the chart as "clawguest". Each of values is for helm's --set.
func (a *API) Install(t testing.TB, values ...string) {
	t.Helper()
	a.Helm(t, "upgrade", "--install", "clawguest", Chart(t), "--namespace", a.release, "--set", strings.Join(append(values, "image.repository=clawguest-hub"), ","))
}

// NewHub prepares a hub with the service account and the --kubernetes flags of the installed chart. It reaches the API server at url.
func (a *API) NewHub(t testing.TB, url string, variables ...string) *sandbox.Hub {
	t.Helper()
	hub := sandbox.NewHub(t, variables...)
	config, err := clientcmd.LoadFromFile(a.Kubeconfig)
	testenv.Must(t, err)
	current := config.Contexts[config.CurrentContext]
	config.Clusters[current.Cluster].Server = url
	config.AuthInfos[current.AuthInfo].Token = a.Token(t, a.release, "clawguest-hub", "{}")
	testenv.Must(t, clientcmd.WriteToFile(*config, hub.Home.Path("kubeconfig")))
	hub.Home.Setenv("KUBECONFIG=" + hub.Home.Path("kubeconfig"))

	var deployment struct {
		Spec struct {
			Template struct {
				Spec struct{ Containers []struct{ Args []string } }
			}
		}
	}
	a.Call(t, http.MethodGet, "/apis/apps/v1/namespaces/"+a.release+"/deployments/clawguest-hub", "", &deployment)
	for _, arg := range deployment.Spec.Template.Spec.Containers[0].Args {
		if strings.HasPrefix(arg, "--kubernetes") {
			hub.Flags = append(hub.Flags, arg)
		}
	}
	return hub
}

// AwaitWatching waits until a hub watches its pods, or with false until it has lost the API server.
func AwaitWatching(t testing.TB, hub *sandbox.Hub, want bool) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if _, metrics := hub.Call(t, http.MethodGet, "/metrics", ""); strings.Contains(metrics, "\nclawguest_kubernetes_watching 1\n") != want {
			return fmt.Errorf("watching is not %t; the hub says:\n%s", want, hub.Process.Output())
		}
		return nil
	})
}

// Token returns a service account's token. spec is the YAML of the request's.
func (a *API) Token(t testing.TB, namespace, account, spec string) string {
	t.Helper()
	var answer struct{ Status struct{ Token string } }
	a.Call(t, http.MethodPost, "/api/v1/namespaces/"+namespace+"/serviceaccounts/"+account+"/token", "spec: "+spec, &answer)
	return answer.Status.Token
}

// Selected is the YAML of the labels that the hub selects by default.
const Selected = `labels: {clawguest/guest: "true"}`

// Pod is a pod whose guest is in the container "agent", which follows a container "sidecar".
type Pod struct {
	api             *API
	t               testing.TB
	Namespace, Name string
	UID             string
	// starts counts the starts of the agent's container, and started is the time of the latest.
	starts  int
	started time.Time
	// lastState is the YAML of the container's state before its latest start.
	lastState, state string
}

// Create makes a pod on the node "node-1". metadata is the YAML of more fields, such as [Selected].
func (a *API) Create(t testing.TB, namespace, name, metadata string) *Pod {
	t.Helper()
	var made struct{ Metadata struct{ UID string } }
	a.Call(t, http.MethodPost, "/api/v1/namespaces/"+namespace+"/pods", fmt.Sprintf(`
metadata: {name: %s, %s}
spec:
  nodeName: node-1
  containers:
    - {name: sidecar, image: sidecar}
    - {name: agent, image: agent, command: [clawguest, run, --, agent], resources: {limits: {memory: 512Mi}}}`, name, metadata), &made)
	return &Pod{api: a, t: t, Namespace: namespace, Name: name, UID: made.Metadata.UID, state: "{}"}
}

// Path is the pod's in the API.
func (p *Pod) Path() string { return "/api/v1/namespaces/" + p.Namespace + "/pods/" + p.Name }

// Token returns a token that is bound to the pod, as a projected volume has.
func (p *Pod) Token(audience string) string {
	p.t.Helper()
	return p.api.Token(p.t, p.Namespace, "default", fmt.Sprintf("{audiences: [%s], boundObjectRef: {apiVersion: v1, kind: Pod, name: %s, uid: %q}}", audience, p.Name, p.UID))
}

// SetStatus merges the YAML of some fields into the pod's status.
func (p *Pod) SetStatus(fields string) {
	p.t.Helper()
	p.api.Call(p.t, http.MethodPatch, p.Path()+"/status", "status: {"+fields+"}", nil)
}

func (p *Pod) containerID() string { return fmt.Sprintf("containerd://%s-%d", p.UID, p.starts) }

func (p *Pod) writeContainers() {
	p.t.Helper()
	p.SetStatus(fmt.Sprintf(`phase: Running, containerStatuses: [{name: sidecar, state: {running: {}}},
  {name: agent, containerID: %q, restartCount: %d, state: %s, lastState: %s}]`, p.containerID(), p.starts-1, p.state, p.lastState))
}

// StartAgent says that the agent's container runs, for the first time or again.
func (p *Pod) StartAgent() *Pod {
	p.t.Helper()
	p.starts, p.started, p.lastState = p.starts+1, time.Now(), p.state
	p.state = fmt.Sprintf("{running: {startedAt: %q}}", p.started.Format(time.RFC3339))
	p.writeContainers()
	return p
}

// NoteEnd records that the agent's container has ended just now, without telling the API server. fields is YAML, such as "exitCode: 1".
func (p *Pod) NoteEnd(fields string) {
	p.state = fmt.Sprintf("{terminated: {%s, containerID: %q, startedAt: %q, finishedAt: %q}}",
		fields, p.containerID(), p.started.Format(time.RFC3339), time.Now().Format(time.RFC3339))
}

// NextSecond returns when the clock's second has changed. A pod's status has whole seconds, so the hub cannot tell
// a run that began in its container's last second from the next container's, and waits until that run is silent.
func NextSecond() { time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second))) }

// OOMKilled is the YAML of a container's end for lack of memory.
const OOMKilled = "reason: OOMKilled, exitCode: 137"

// EndAgent says that the agent's container has ended, while the sidecar keeps the pod running.
func (p *Pod) EndAgent(fields string) {
	p.t.Helper()
	p.NoteEnd(fields)
	p.writeContainers()
}

// Delete begins the pod's deletion. With a grace period of 0 the pod is gone at once.
func (p *Pod) Delete(graceSeconds int) {
	p.t.Helper()
	p.api.Call(p.t, http.MethodDelete, fmt.Sprint(p.Path(), "?gracePeriodSeconds=", graceSeconds), "", nil)
}

// Events returns the message of each Event that the hub has made about the pod.
func (p *Pod) Events() (messages []string) {
	p.t.Helper()
	var list struct{ Items []struct{ Message string } }
	p.api.Call(p.t, http.MethodGet, "/api/v1/namespaces/"+p.Namespace+"/events?fieldSelector=source=clawguest,involvedObject.uid="+p.UID, "", &list)
	for _, event := range list.Items {
		messages = append(messages, event.Message)
	}
	return messages
}
