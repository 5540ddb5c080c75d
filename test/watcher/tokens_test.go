//go:build real

package watcher_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/report/wire"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/pods"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// deliver sends a greeting, and returns the status and the text of the answer.
func deliver(t *testing.T, hub *sandbox.Hub, id, token string) string {
	t.Helper()
	request, err := http.NewRequest(http.MethodPost, hub.URL()+wire.Path, strings.NewReader(`{"incarnation": "greeting"}`))
	testenv.Must(t, err)
	request.Header.Set(wire.IDHeader, id)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	testenv.Must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	testenv.Must(t, err)
	return response.Status + ": " + string(text)
}

// testTokens needs a hub that watches the namespaces "a" and "b", and not "unwatched".
func testTokens(t *testing.T, api *pods.API, hub *sandbox.Hub) {
	pod, leaving, gone := api.Create(t, "a", "p", pods.Selected), api.Create(t, "a", "leaving", pods.Selected), api.Create(t, "a", "gone", pods.Selected)
	good, goneToken, longName := pod.Token("clawguest"), gone.Token("clawguest"), strings.Repeat("long", 50)
	leavingToken := leaving.Token("clawguest")
	leaving.Delete(600)
	gone.Delete(0)
	api.Create(t, "a", "gone", pods.Selected)
	signed := func(token string) int { return strings.LastIndex(token, ".") }

	for name, c := range map[string]struct{ id, token, want string }{
		"its own id":                 {"a.p", good, "200"},
		"a run beside the first":     {"a.p~2", good, "200"},
		"a pod that is leaving":      {"a.leaving", leavingToken, "200"},
		"a name longer than an id":   {wire.PodID("a", longName), api.Create(t, "a", longName, pods.Selected).Token("clawguest"), "200"},
		"another pod's id":           {"a.leaving", good, "401 it is for a.p"},
		"another namespace's id":     {"b.p", good, "401 it is for a.p"},
		"the pod's bare name":        {"p", good, "401 it is for a.p"},
		"another audience":           {"a.p", pod.Token("vault"), "401 with the audience clawguest"},
		"no pod":                     {"a.p", api.Token(t, "a", "default", "{audiences: [clawguest]}"), "401 not a pod's token"},
		"another token's signature":  {"a.p", good[:signed(good)] + leavingToken[signed(leavingToken):], "401 Kubernetes does not accept it"},
		"an earlier pod of its name": {"a.gone", goneToken, "401 Kubernetes does not accept it"},
		"a pod without the label":    {"a.plain", api.Create(t, "a", "plain", "").Token("clawguest"), "401 clawguest/guest=true"},
		"an unwatched namespace":     {"unwatched.p", api.Create(t, "unwatched", "p", pods.Selected).Token("clawguest"), "401 kubernetes.namespaces"},
	} {
		status, text, _ := strings.Cut(c.want, " ")
		var answer string
		// A guest also tries again while the hub cannot tell.
		testenv.Eventually(t, func() error {
			answer = deliver(t, hub, c.id, c.token)
			if strings.HasPrefix(answer, "503") {
				return fmt.Errorf("%s: the hub answers %s", name, answer)
			}
			return nil
		})
		if !strings.HasPrefix(answer, status) || !strings.Contains(answer, text) {
			t.Errorf("%s: the hub answers %q, and should say %q", name, answer, c.want)
		}
	}
	if log := hub.Process.Output(); strings.Contains(log, good[signed(good):]) {
		t.Errorf("the hub's log has a token:\n%s", log)
	}
}
