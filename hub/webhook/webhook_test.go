package webhook_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	_ "modernc.org/sqlite"

	"github.com/clawguest/clawguest/hub/webhook"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/testenv"
)

// rig is a sender and its webhook on a fake clock. test/hub has the same over a real network.
type rig struct {
	t      *testing.T
	sender *webhook.Sender

	mu sync.Mutex
	// status and retryAfter make the answers. A request about a guest whose id starts with "hang" gets none.
	status     int
	retryAfter string
	// requests has each as "GUEST TYPE".
	requests []string
	verify   func(body []byte, header http.Header) error
}

func (r *rig) RoundTrip(request *http.Request) (*http.Response, error) {
	var event struct {
		Type string
		Data struct{ Guest string }
	}
	body, _ := io.ReadAll(request.Body)
	if err := errors.Join(json.Unmarshal(body, &event), r.verify(body, request.Header)); err != nil {
		r.t.Errorf("%s: %v", body, err)
	}
	if strings.HasPrefix(event.Data.Guest, "hang") {
		<-request.Context().Done()
		return nil, request.Context().Err()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests = append(r.requests, event.Data.Guest+" "+event.Type)
	return &http.Response{StatusCode: r.status, Header: http.Header{"Retry-After": {r.retryAfter}}, Body: http.NoBody}, nil
}

func inRig(t *testing.T, secret string, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		db, err := sql.Open("sqlite", ":memory:")
		testenv.Must(t, err)
		defer db.Close()
		db.SetMaxOpenConns(1)
		_, err = db.Exec(webhook.Schema + webhook.SchemaForQueues)
		testenv.Must(t, err)
		keys, err := webhook.Keys(secret)
		testenv.Must(t, err)
		library, err := standardwebhooks.NewWebhook(secret)
		testenv.Must(t, err)

		r := &rig{t: t, status: http.StatusOK, verify: library.Verify}
		defer func(was http.RoundTripper) { http.DefaultTransport = was }(http.DefaultTransport)
		http.DefaultTransport = r
		r.sender = webhook.New(db, &url.URL{Scheme: "http", Host: "127.0.0.1"}, keys, func(report.Document) string { return "" }, slog.New(slog.DiscardHandler))
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer stop()
		running.Go(func() { r.sender.Run(ctx) })
		synctest.Wait()
		test(r)
	})
}

const standardSecret = "whsec_c2VjcmV0LWZvci10ZXN0cy0wMDAw"

func (r *rig) observe(id string, failure *report.Failure) {
	r.alert(report.Document{ID: id, Status: report.StatusRunning, Failure: failure}, receiver.Incident{ID: "i", Alerts: 1, Open: failure != nil})
}

func (r *rig) alert(doc report.Document, incident receiver.Incident) {
	testenv.Must(r.t, r.sender.Observe(r.t.Context(), receiver.Change{Now: doc}, incident))
	synctest.Wait()
}

var diskFull = &report.Failure{Class: report.DiskFull}

func (r *rig) answer(status int, retryAfter string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status, r.retryAfter = status, retryAfter
}

// after lets time pass, and returns the requests since the last call.
func (r *rig) after(d time.Duration) (requests []string) {
	time.Sleep(d)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	requests, r.requests = r.requests, nil
	return requests
}

func (r *rig) expect(d time.Duration, want ...string) {
	r.t.Helper()
	if got := r.after(d); !slices.Equal(got, want) {
		r.t.Errorf("the requests are %q, want %q", got, want)
	}
}

func TestTheStandardLibraryVerifiesEveryFormOfSecret(t *testing.T) {
	for _, secret := range []string{standardSecret, strings.TrimPrefix(standardSecret, "whsec_"), strings.Repeat("0f", 32)} {
		inRig(t, secret, func(r *rig) {
			r.observe("c1", diskFull)
			r.expect(0, "c1 guest.failed")
		})
	}
}

func TestRequestsThatHangHoldUpNoOtherGuest(t *testing.T) {
	inRig(t, standardSecret, func(r *rig) {
		for _, id := range []string{"hang1", "hang2", "hang3", "c1"} {
			r.observe(id, diskFull)
		}
		r.expect(0, "c1 guest.failed")
	})
}

func TestARecoveryNeverOvertakesItsFailure(t *testing.T) {
	inRig(t, standardSecret, func(r *rig) {
		r.answer(http.StatusBadGateway, "")
		r.observe("c1", diskFull)
		r.observe("c1", nil)
		r.expect(0, "c1 guest.failed")
		r.answer(http.StatusOK, "")
		r.expect(time.Minute, "c1 guest.failed", "c1 guest.recovered")
	})
}

func TestARequestToPauseHoldsForEveryGuest(t *testing.T) {
	for _, c := range []struct {
		status     int
		retryAfter string
		pause      time.Duration
	}{
		{http.StatusTooManyRequests, "60", time.Minute},
		{http.StatusServiceUnavailable, "Sat, 01 Jan 2000 00:02:00 GMT", 2 * time.Minute},
		{http.StatusGone, "", time.Hour},
	} {
		inRig(t, standardSecret, func(r *rig) {
			r.answer(c.status, c.retryAfter)
			for i := range 10 {
				r.observe(fmt.Sprint("c", i), diskFull)
			}
			r.expect(c.pause-time.Second, "c0 guest.failed")
			r.answer(http.StatusOK, "")
			if got := r.after(2 * time.Second); len(got) != 10 {
				t.Errorf("after the pause for %d the requests are %q", c.status, got)
			}
		})
	}
}

func TestEventsAreGivenUpAfterADay(t *testing.T) {
	inRig(t, standardSecret, func(r *rig) {
		r.answer(http.StatusGone, "")
		r.observe("c1", diskFull)
		r.observe("c2", diskFull)
		if got := r.after(25 * time.Hour); len(got) > 25 {
			t.Errorf("a webhook that is gone got %d requests in a day", len(got))
		}
		r.answer(http.StatusOK, "")
		r.observe("c1", nil)
		r.expect(2*time.Hour, "c1 guest.recovered")
	})
}

func TestARefusedEventIsDroppedAndCounted(t *testing.T) {
	for status, want := range map[int][]string{
		http.StatusBadRequest:   {"c1 guest.recovered"},
		http.StatusUnauthorized: {"c1 guest.failed", "c1 guest.recovered"},
	} {
		inRig(t, standardSecret, func(r *rig) {
			r.answer(status, "")
			r.observe("c1", diskFull)
			r.expect(0, "c1 guest.failed")
			r.answer(http.StatusOK, "")
			r.observe("c1", nil)
			r.expect(time.Minute, want...)

			registry, metrics := prometheus.NewRegistry(), httptest.NewRecorder()
			registry.MustRegister(r.sender)
			promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(metrics, httptest.NewRequest(http.MethodGet, "/", nil))
			if count := fmt.Sprintf(`{result="dropped"} %d`, 2-len(want)); !strings.Contains(metrics.Body.String(), count) {
				t.Errorf("after %d the metrics lack %s:\n%s", status, count, metrics.Body)
			}
		})
	}
}

func TestAnExitAfterAFailedTurnIsOneEvent(t *testing.T) {
	for name, c := range map[string]struct {
		exitsAfter time.Duration
		exitsWith  report.Class
		events     int
	}{
		"at once":           {time.Second, report.ModelAuth, 1},
		"much later":        {time.Minute, report.ModelAuth, 2},
		"for another cause": {time.Second, report.OOMKilled, 2},
	} {
		inRig(t, standardSecret, func(r *rig) {
			doc := report.Document{ID: "c1", Run: &report.Run{AgentKind: report.AgentKindStream}, Failure: &report.Failure{Class: report.ModelAuth}}
			r.alert(doc, receiver.Incident{ID: "i", Alerts: 1, Open: true})
			events := r.after(c.exitsAfter)
			doc.Terminal, doc.Failure = true, &report.Failure{Class: c.exitsWith}
			r.alert(doc, receiver.Incident{ID: "i", Alerts: 2, Open: true})
			if events = append(events, r.after(time.Minute)...); len(events) != c.events {
				t.Errorf("an exit %s gives %q", name, events)
			}
		})
	}
}
