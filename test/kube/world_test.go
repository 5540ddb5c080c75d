//go:build kube

package kube_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/kube"
	"github.com/clawguest/clawguest/testenv/model"
)

const (
	modelURL = "http://model.test"

	hubNamespace, hubName = "clawguest", "clawguest-hub"
	// The hub watches the first two for labelled pods, and the third for Centaur's.
	agentNamespace, otherNamespace, centaurNamespace = "agents", "others", "centaur"
	centaurPrefix                                    = "asbx-"
)

// chartValues keep a guest that is only slow from being taken for offline.
const chartValues = `
image: {repository: registry.example.com/clawguest-hub, tag: 0.1.0-dev}
kubernetes:
  namespaces: [agents, others]
  fleets: [{namespace: centaur, prefix: asbx-, selector: "centaur.ai/managed-by=api-rs,!centaur.ai/iron-proxy"}]
publicURL: https://hub.example.com
webhook: {url: "http://webhook.test/"}
extraArgs: [--offline-after=90s]
`

// hubVolume is what a storage class would provide.
const hubVolume = `
apiVersion: v1
kind: PersistentVolume
metadata: {name: hub}
spec:
  capacity: {storage: 100Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /volumes/hub}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-1]}]}]}}
`

// modelVariables point both agents at the scripted model.
var modelVariables = map[string]string{
	"ANTHROPIC_BASE_URL": modelURL, "ANTHROPIC_API_KEY": "not-a-key", "SCRIPTED_API_KEY": "not-a-key",
	"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1", "CLAUDE_CODE_MAX_RETRIES": "1",
}

// world is a cluster with the hub's chart installed, a scripted model, and the receiver of the hub's webhook.
type world struct {
	*kube.Cluster
	node     *kube.Node
	model    *model.Server
	archives map[string]string

	hub           *http.Client
	operatorToken string

	mu         sync.Mutex
	webhooks   []webhookEvent
	lastChecks []func(*testing.T)
}

type webhookEvent struct {
	ID         string `json:"-"`
	Type, Text string
	Data       struct {
		Guest, Reason, URL string
		Terminal, Past     bool
		Class              report.Class
		Labels             map[string]string
	}
}

func newWorld(t *testing.T) *world {
	began := time.Now()
	w := &world{archives: buildImages(t), Cluster: kube.StartControlPlane(t), model: model.Start(t)}
	t.Logf("the images are built, and the control plane is up, after %.0f s", time.Since(began).Seconds())
	w.node = w.startNode(t, "")
	t.Logf("the node is up after %.0f s", time.Since(began).Seconds())

	webhook := httptest.NewServer(http.HandlerFunc(w.receiveWebhook))
	t.Cleanup(webhook.Close)
	w.node.Forward(t, "10.1.0.2:80", webhook.Listener.Addr().String(), "webhook.test")
	for _, namespace := range []string{agentNamespace, otherNamespace, centaurNamespace} {
		w.create(t, object{"apiVersion": "v1", "kind": "Namespace", "metadata": object{"name": namespace}})
		w.create(t, object{"apiVersion": "v1", "kind": "Secret", "metadata": object{"name": "model", "namespace": namespace}, "stringData": modelVariables})
	}
	w.node.Load(t, w.archives[hubImage])
	w.installChart(t)
	for _, image := range []string{agentImage, sidecarImage, guestImage, centaurImage} {
		w.node.Load(t, w.archives[image])
	}
	w.awaitHub(t)
	t.Logf("the hub is ready after %.0f s", time.Since(began).Seconds())
	return w
}

func (w *world) startNode(t *testing.T, taint string) *kube.Node {
	node := w.StartNode(t, kube.NodeOptions{Shared: agentPrograms(t), Taint: taint})
	node.Forward(t, "10.1.0.1:80", strings.TrimPrefix(w.model.BaseURL(model.Anthropic), "http://"), "model.test")
	return node
}

func (w *world) installChart(t *testing.T) {
	w.node.Run(t, "mkdir -p /volumes/hub")
	w.Kubectl(t, hubVolume, "create", "--filename=-")
	chart, values := filepath.Join(testenv.Root(t), "deploy", "chart"), filepath.Join(t.TempDir(), "values.yaml")
	testenv.Must(t, os.WriteFile(values, []byte(chartValues), 0o644))
	w.Helm(t, "lint", "--strict", "--values="+values, chart)
	w.Helm(t, "install", "--namespace="+hubNamespace, "--create-namespace", "--values="+values, "clawguest", chart)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(w.try(t, hubNamespace, "describe", "pods"), w.try(t, hubNamespace, "logs", "--tail=80", "deployment/"+hubName))
		}
	})
	w.node.ExposeService(t, hubNamespace, hubName, w.node)

	var secret struct{ Data map[string][]byte }
	testenv.Must(t, w.Get("/api/v1/namespaces/"+hubNamespace+"/secrets/"+hubName, &secret))
	var config struct{ Data map[string]string }
	testenv.Must(t, w.Get("/api/v1/namespaces/"+hubNamespace+"/configmaps/"+hubName, &config))
	w.operatorToken, w.hub = string(secret.Data["CLAWGUEST_OPERATOR_TOKEN"]), kube.Trusting([]byte(config.Data["ca.crt"]))
	w.hub.Transport.(*http.Transport).DialContext = func(context.Context, string, string) (net.Conn, error) {
		return w.node.DialService(hubNamespace, hubName)
	}
}

// try runs kubectl for a report on a failure, and returns whatever it printed.
func (w *world) try(t *testing.T, namespace string, args ...string) string {
	out, _ := w.Command(t, "kubectl", append([]string{"--request-timeout=1m", "--namespace=" + namespace}, args...)...).CombinedOutput()
	return fmt.Sprintf("\n$ kubectl %s\n%s", strings.Join(args, " "), out)
}

func (w *world) create(t *testing.T, manifest object) {
	t.Helper()
	text, err := json.Marshal(manifest)
	testenv.Must(t, err)
	w.Kubectl(t, string(text), "create", "--filename=-")
}

// eventually is [testenv.Eventually] at a pace that leaves the emulated CPU to the pods.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	testenv.Eventually(t, func() error {
		err := check()
		if err != nil {
			time.Sleep(time.Second)
		}
		return err
	})
}

func (w *world) awaitHub(t *testing.T) {
	t.Helper()
	eventually(t, func() error {
		var pods struct{ Items []struct{ Status podStatus } }
		if w.Get("/api/v1/namespaces/"+hubNamespace+"/pods", &pods) == nil && len(pods.Items) > 0 && pods.Items[0].Status.container("hub").RestartCount > 0 {
			t.Fatal("the hub does not start")
		}
		_, err := w.askHub("/v1/guests")
		return err
	})
}

// askHub reads a route of the hub's API as the operator.
func (w *world) askHub(path string) ([]byte, error) {
	request, err := http.NewRequest(http.MethodGet, "https://localhost"+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+w.operatorToken)
	response, err := w.hub.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the hub answers %s to %s: %s", response.Status, path, body)
	}
	return body, err
}

func (w *world) guest(id string) (doc report.Document, err error) {
	body, err := w.askHub("/v1/guests/" + url.PathEscape(id))
	if err != nil {
		return doc, err
	}
	return doc, json.Unmarshal(body, &doc)
}

func (w *world) receiveWebhook(answer http.ResponseWriter, r *http.Request) {
	var event webhookEvent
	if err := json.NewDecoder(r.Body).Decode(&event); err != nil {
		http.Error(answer, err.Error(), http.StatusBadRequest)
		return
	}
	event.ID = r.Header.Get("Webhook-Id")
	w.mu.Lock()
	defer w.mu.Unlock()
	// The hub sends an event again if it did not see the answer.
	if !slices.ContainsFunc(w.webhooks, func(e webhookEvent) bool { return e.ID == event.ID }) {
		w.webhooks = append(w.webhooks, event)
	}
}

// alarms returns the webhook's failures of a guest, of that class or, if it is empty, of any.
func (w *world) alarms(id string, class report.Class) (events []webhookEvent) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, event := range w.webhooks {
		if event.Type == "guest.failed" && event.Data.Guest == id && (class == "" || event.Data.Class == class) {
			events = append(events, event)
		}
	}
	return events
}

// awaitRequests waits until the model has had that many requests for a prompt.
func (w *world) awaitRequests(t *testing.T, prompt string, count int) {
	t.Helper()
	eventually(t, func() error {
		if got := len(w.model.Requests(prompt)); got < count {
			return fmt.Errorf("the model has had %d requests for %s, want %d", got, prompt, count)
		}
		return nil
	})
}

// checkLast keeps a check for when every pod has been deleted, by which time a repeat or a false alarm would have come.
func (w *world) checkLast(check func(*testing.T)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lastChecks = append(w.lastChecks, check)
}
