//go:build real

package watcher_test

import (
	"bytes"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/kube"
	"github.com/clawguest/clawguest/testenv/pods"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func helm(t *testing.T, args ...string) (string, error) {
	command := exec.Command(kube.Program(t, "helm"), args...)
	command.Env = []string{"HOME=" + t.TempDir()}
	out, err := command.CombinedOutput()
	return string(out), err
}

func TestRealChartRenders(t *testing.T) {
	t.Parallel()
	if out, err := helm(t, "lint", "--strict", pods.Chart(t), "--set", "image.repository=hub"); err != nil {
		t.Errorf("helm lint: %v\n%s", err, out)
	}
	for values, c := range map[string]struct{ has, lacks, refusal string }{
		"":               {has: "PersistentVolumeClaim|type: Recreate|grpcs://r-hub.default.svc:7070|--kubernetes-namespace=default|kind: Role\n|--log-format=text", lacks: "DATABASE|--behind-tls-proxy"},
		"logFormat=json": {has: "--log-format=json"},
		"replicas=2,database.url=postgres://db/hub":      {has: "replicas: 2|RollingUpdate|CLAWGUEST_HUB_DATABASE", lacks: "PersistentVolumeClaim|postgres://"},
		"replicas=2,database.existingSecret=db":          {has: `secretKeyRef: {name: "db", key: "url"}`, lacks: "PersistentVolumeClaim"},
		"kubernetes.allNamespaces=true":                  {has: "resources: [pods]", lacks: "--kubernetes-namespace|kind: Role\n"},
		"kubernetes.enabled=false":                       {has: "automountServiceAccountToken: false", lacks: "--kubernetes|ClusterRole"},
		"tls.enabled=false":                              {has: "grpc://r-hub|scheme: HTTP}|--behind-tls-proxy", lacks: "--tls-cert|ca.crt"},
		"existingSecret=s,tls.existingSecret=t,tls.ca=C": {has: `secretName: "t"|secretRef: {name: "s"}|ca.crt: "C"`, lacks: "kind: Secret"},
		"persistence.existingClaim=mine,image.tag=7":     {has: `claimName: "mine"|image: "hub:7"`, lacks: "kind: PersistentVolumeClaim"},
		"image.repository=":                              {refusal: "no image is published"},
		"replicas=2":                                     {refusal: "replicas cannot share SQLite"},
		"existingSecret=s,webhook.url=https://chat":      {refusal: "put CLAWGUEST_WEBHOOK_URL in yours"},
		"kubernetes.namespace=a":                         {refusal: "namespace"},
		"kubernetes.namespaces={Agents}":                 {refusal: "does not match pattern"},
		"publicURL=hub.example.com":                      {refusal: "publicURL"},
	} {
		out, err := helm(t, "template", "r", pods.Chart(t), "--set", "image.repository=hub", "--set", values)
		if (err != nil) != (c.refusal != "") || !strings.Contains(out, c.refusal) {
			t.Errorf("with %q, helm template gives %v:\n%s", values, err, out)
			continue
		}
		for text := range strings.SplitSeq(c.has, "|") {
			if !strings.Contains(out, text) {
				t.Errorf("with %q, the chart lacks %q", values, text)
			}
		}
		for text := range strings.SplitSeq(c.lacks, "|") {
			if text != "" && strings.Contains(out, text) {
				t.Errorf("with %q, the chart has %q", values, text)
			}
		}
	}
}

// testInstalledChart checks that upgrades keep the secrets, that those work, and that the API server takes the hub's pod and the examples.
func testInstalledChart(t *testing.T, api *pods.API) {
	secret := func(name string) map[string][]byte {
		var s struct{ Data map[string][]byte }
		api.Call(t, http.MethodGet, "/api/v1/namespaces/default/secrets/"+name, "", &s)
		return s.Data
	}
	api.Install(t)
	secrets, keys := secret("clawguest-hub"), secret("clawguest-hub-tls")
	api.Install(t, "kubernetes.namespaces={agents}")
	if !maps.EqualFunc(secrets, secret("clawguest-hub"), bytes.Equal) || !maps.EqualFunc(keys, secret("clawguest-hub-tls"), bytes.Equal) {
		t.Error("an upgrade changed a secret")
	}
	api.Install(t, "kubernetes.namespaces={agents}", "publicURL=https://hub.example.com:8443", "tls.extraNames={10.0.0.1}")
	renewed := secret("clawguest-hub-tls")
	if !bytes.Equal(keys["ca.crt"], renewed["ca.crt"]) || bytes.Equal(keys["tls.crt"], renewed["tls.crt"]) {
		t.Error("a new name should give a new certificate from the old CA")
	}

	// The hub runs with the chart's secrets, and a guest reaches it with what its namespace's ConfigMap has.
	hub := api.NewHub(t, api.URL)
	for name, value := range secrets {
		hub.Home.Setenv(name + "=" + string(value))
	}
	hub.Flags = append(hub.Flags, "--tls-cert", hub.Home.Write("tls.crt", string(renewed["tls.crt"])), "--tls-key", hub.Home.Write("tls.key", string(renewed["tls.key"])))
	hub.Start()
	var forGuests struct{ Data map[string]string }
	api.Call(t, http.MethodGet, "/api/v1/namespaces/agents/configmaps/clawguest-hub", "", &forGuests)
	s := sandbox.New(t)
	s.Setenv("CLAWGUEST_HUB=grpcs://"+hub.Address, "CLAWGUEST_HUB_CA="+s.Write("ca.crt", forGuests.Data["ca.crt"]),
		"CLAWGUEST_HUB_TOKEN_FILE="+s.Write("token", api.Create(t, "agents", "p", pods.Selected).Token("clawguest")))
	s.Do("doctor").Want(0)
	for _, name := range []string{"clawguest-hub.default.svc", "hub.example.com", "10.0.0.1"} {
		client := kube.Trusting([]byte(forGuests.Data["ca.crt"]))
		client.Transport.(*http.Transport).TLSClientConfig.ServerName = name
		response, err := client.Get("https://" + hub.Address + "/readyz")
		testenv.Must(t, err)
		response.Body.Close()
	}

	// The hub's pod meets the strictest of the Pod Security Standards.
	api.Call(t, http.MethodPatch, "/api/v1/namespaces/agents", "metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}", nil)
	api.Call(t, http.MethodPost, "/api/v1/namespaces/agents/serviceaccounts", "metadata: {name: clawguest-hub}", nil)
	var deployment struct {
		Spec struct{ Template map[string]any }
	}
	api.Call(t, http.MethodGet, "/apis/apps/v1/namespaces/default/deployments/clawguest-hub", "", &deployment)
	pod, err := yaml.Marshal(map[string]any{"metadata": map[string]string{"name": "hub"}, "spec": deployment.Spec.Template["spec"]})
	testenv.Must(t, err)
	api.Call(t, http.MethodPost, "/api/v1/namespaces/agents/pods", string(pod), nil)

	examples := filepath.Join(testenv.Root(t), "examples", "kubernetes")
	files, err := os.ReadDir(examples)
	testenv.Must(t, err)
	if out := api.Kubectl(t, "", "apply", "--namespace=unwatched", "--validate=strict", "-f", examples); strings.Count(out, " created") != len(files) {
		t.Errorf("kubectl apply says:\n%s", out)
	}
}
