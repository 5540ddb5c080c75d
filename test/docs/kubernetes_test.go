//go:build real

package docs_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/kube"
	"github.com/clawguest/clawguest/testenv/pods"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// TestTheGuideForKubernetes follows the guide against a real API server, from the step after the images are built.
// With no node, the test plays the kubelet and the controllers, and the hub runs outside the cluster on the chart's secrets.
func TestTheGuideForKubernetes(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "jq")
	api, s := pods.Start(t, "centaur").WithRelease("clawguest"), sandbox.New(t)
	for _, folder := range []string{"deploy", "examples"} {
		testenv.Must(t, os.Symlink(filepath.Join(testenv.Root(t), folder), s.Path(folder)))
	}
	s.Setenv("KUBECONFIG="+api.Kubeconfig, "REGISTRY=registry.test", "PATH="+filepath.Dir(kube.Program(t, "helm"))+":"+pathOf(s))
	r := newReader(t, s)
	r.edits = []string{" --wait", "", "kubectl -n clawguest port-forward", "true"}

	r.before["oom.yaml"] = func() {
		api.Call(t, http.MethodPost, "/api/v1/namespaces/agents/serviceaccounts", "metadata: {name: default}", nil)
		var secrets, keys struct{ Data map[string][]byte }
		api.Call(t, http.MethodGet, "/api/v1/namespaces/clawguest/secrets/clawguest-hub", "", &secrets)
		api.Call(t, http.MethodGet, "/api/v1/namespaces/clawguest/secrets/clawguest-hub-tls", "", &keys)
		hub := api.NewHub(t, api.URL)
		for name, value := range secrets.Data {
			hub.Home.Setenv(name + "=" + string(value))
		}
		hub.Flags = append(hub.Flags, "--tls-cert", hub.Home.Write("tls.crt", string(keys.Data["tls.crt"])), "--tls-key", hub.Home.Write("tls.key", string(keys.Data["tls.key"])))
		hub.Start()
		r.edits = append(r.edits, "localhost:7070", strings.Replace(hub.Address, "127.0.0.1", "localhost", 1))
	}
	r.before["describe pod"] = func() {
		now := time.Now()
		api.Call(t, http.MethodPatch, "/api/v1/namespaces/agents/pods/oom/status", fmt.Sprintf(
			`status: {phase: Failed, containerStatuses: [{name: agent, containerID: "containerd://1", state: {terminated: {%s, startedAt: %q, finishedAt: %q}}}]}`,
			pods.OOMKilled, now.Add(-5*time.Second).Format(time.RFC3339), now.Format(time.RFC3339)), nil)
	}
	r.follow("docs/how-to/kubernetes.md")

	const centaur = "docs/how-to/centaur.md"
	for _, kind := range []string{"LimitRange", "NetworkPolicy"} {
		r.must("kubectl apply --validate=strict -f " + s.Write(kind, block(t, centaur, "yaml", "kind: "+kind)))
	}
	r.must("helm upgrade clawguest deploy/chart --namespace clawguest --reuse-values -f " + s.Write("fleets.yaml", block(t, centaur, "yaml", "fleets:")))
	r.must("kubectl -n clawguest get deployment clawguest-hub -o yaml | grep -e --kubernetes-fleet=centaur:asbx-:")
}
