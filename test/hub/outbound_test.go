package hub_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/clawguest/clawguest/guest/control"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

type call struct {
	path, body string
	header     http.Header
}

// listen records calls, and answers each with the status that answer holds then.
func listen(t *testing.T, answer *atomic.Int32) (url string, next func() call) {
	calls := make(chan call, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.WriteHeader(int(answer.Load()))
		fmt.Fprint(w, `{"id": "m1"}`)
		calls <- call{r.URL.Path, string(body), r.Header}
	}))
	t.Cleanup(server.Close)
	return server.URL, func() call {
		t.Helper()
		select {
		case c := <-calls:
			return c
		case <-time.After(testenv.Patience):
			t.Fatal("no call came")
			return call{}
		}
	}
}

func TestTheWebhookIsSignedAndRetried(t *testing.T) {
	t.Parallel()
	const secret = "webhook-secret-0000"
	var answer atomic.Int32
	answer.Store(http.StatusServiceUnavailable)
	url, next := listen(t, &answer)
	hub := sandbox.StartHub(t, "CLAWGUEST_WEBHOOK_URL="+url, "CLAWGUEST_WEBHOOK_SECRET="+secret)
	s := guestOf(t, hub, "grpc", "c1")
	s.Do("gate", "--repo", "acme/private-name").Want(1)

	refused := next()
	hub.Kill()
	answer.Store(http.StatusOK)
	hub.Start()
	failed := next()
	mac := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(mac, "%s.%s.%s", refused.header.Get("Webhook-Id"), failed.header.Get("Webhook-Timestamp"), failed.body)
	if failed.header.Get("Webhook-Signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) {
		t.Error("the second try has another id, or a wrong signature")
	}
	if !strings.Contains(failed.body, `"guest.failed"`) || !strings.Contains(failed.body, "workspace_incomplete") || strings.Contains(failed.body, "private-name") {
		t.Errorf("the event is %s", failed.body)
	}

	s.Checkout("acme/private-name")
	s.Do("gate", "--repo", "acme/private-name").Want(0)
	recovered := next()
	for recovered.body == failed.body {
		recovered = next()
	}
	if !strings.Contains(recovered.body, `"guest.recovered"`) {
		t.Errorf("the event is %s", recovered.body)
	}
}

func TestRetryGoesThroughElasticClaw(t *testing.T) {
	t.Parallel()
	var answer atomic.Int32
	url, next := listen(t, &answer)
	hub := sandbox.StartHub(t, "CLAWGUEST_ELASTICCLAW_URL="+url, "CLAWGUEST_ELASTICCLAW_TOKEN=user-token-0000")
	s := guestOf(t, hub, "grpc", "c1")
	s.Start("run", "--", "sleep", "1000")
	hub.Await(t, "c1", sandbox.Running)
	retry := func(status int, text string) {
		t.Helper()
		if got, answer := hub.Call(t, http.MethodPost, "/v1/guests/c1/commands", `{"action": "retry"}`); got != status || !strings.Contains(answer, text) {
			t.Fatalf("retry gives %d %s, want %d %s", got, answer, status, text)
		}
	}
	retry(http.StatusConflict, "no turn has failed")

	// A command may hand the guest any report, which spares this test a gateway.
	timedOut := &control.Record{Reports: []report.Report{catalog.TurnTimedOut.Raise(catalog.Facts{Subject: "session 1"})}}
	if _, err := control.Ask(t.Context(), s.StateDir, control.Request{Action: control.Append, Record: timedOut}); err != nil {
		t.Fatal(err)
	}
	hub.Await(t, "c1", sandbox.Has(report.ModelTimeout))

	answer.Store(http.StatusUnauthorized)
	retry(http.StatusAccepted, `"failed"`)
	next()
	answer.Store(http.StatusOK)
	retry(http.StatusAccepted, `"done"`)
	if c := next(); c.path != "/api/messages/c1" || c.header.Get("Authorization") != "Bearer user-token-0000" || !strings.Contains(c.body, `"content"`) {
		t.Errorf("ElasticClaw got %+v", c)
	}
	retry(http.StatusConflict, "retried")
}
