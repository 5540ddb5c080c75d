package uplink

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/testenv"
)

func is(status report.Status) func(report.Document) bool {
	return func(doc report.Document) bool { return doc.Status == status }
}

func TestReportsSurviveRestartsOfTheHub(t *testing.T) {
	eachTransport(t, receiver.Options{}, func(t *testing.T, h *hub) {
		g := h.guest()
		g.run()
		for range 5 {
			g.notice(40)
			h.stop()
			g.notice(40)
			h.start()
		}
		h.awaitCopy(g)

		// A hub that has lost its database is filled again.
		h.stop()
		testenv.Must(t, os.Remove(h.database))
		h.start()
		h.awaitCopy(g)
	})
}

func TestALostReceiptDoublesNothing(t *testing.T) {
	eachTransport(t, receiver.Options{}, func(t *testing.T, h *hub) {
		g := h.guest()
		g.notice(100)
		testenv.Must(t, g.flush())
		g.journal.SetAcked(g.Target().Address, 3)
		g.notice(5)
		again := h.guest(func(o *Options) { o.Source = g.journal })
		testenv.Must(t, again.flush())
		h.awaitCopy(g)
	})
}

func TestAGuestOverItsRateLosesNothing(t *testing.T) {
	eachTransport(t, receiver.Options{Rate: 200, Burst: 40}, func(t *testing.T, h *hub) {
		g := h.guest()
		g.notice(120)
		testenv.Must(t, g.flush())
		h.awaitCopy(g)
	})
}

func TestARefusedReportBlocksNothing(t *testing.T) {
	eachTransport(t, receiver.Options{}, func(t *testing.T, h *hub) {
		g := h.guest()
		for _, size := range []int{3 << 10, 100 << 10} {
			g.journal.Append(report.Report{Kind: report.KindNotice, Notice: &report.Note{Code: "big", Message: strings.Repeat("x", size)}})
		}
		g.journal.Append(catalog.AgentCrashed.Raise(catalog.Facts{Subject: report.Agent}))
		testenv.Must(t, g.flush())
		stored, err := h.Reports(t.Context(), "c1", "", 0, 10)
		if err != nil || len(stored) != 3 || stored[0].Notice.Code == "big" || stored[1].Notice.Code == "big" || stored[2].Failure == nil {
			t.Errorf("the hub holds %+v, %v", stored, err)
		}
	})
}

func TestAReplacedSandboxCannotOverwriteTheNewOne(t *testing.T) {
	eachTransport(t, receiver.Options{}, func(t *testing.T, h *hub) {
		old, replacement := h.guest(), h.guest()
		old.notice(10)
		testenv.Must(t, old.flush())
		replacement.run()
		h.await(is(report.StatusRunning))

		old.journal.Append(catalog.AgentCrashed.Raise(catalog.Facts{Subject: report.Agent}))
		testenv.Must(t, old.flush())
		h.awaitCopy(old)
		if doc, _ := h.Status(h.t.Context(), "c1"); doc.Failure != nil || doc.Incarnation != replacement.journal.Incarnation() || !old.warns(catalog.HubSuperseded.Code) {
			t.Errorf("the hub says %+v", doc)
		}
	})
}

func TestSilenceKeepsTheKnownFailure(t *testing.T) {
	eachTransport(t, receiver.Options{OfflineAfter: 500 * time.Millisecond}, func(t *testing.T, h *hub) {
		g := h.guest()
		g.runner.heartbeat = func() report.Heartbeat {
			return report.Heartbeat{Memory: &report.Memory{UsedBytes: 9, LimitBytes: 10}, Turn: &report.Turn{WaitingOn: report.WaitingOnTool, Running: 1}}
		}
		stop := g.run()
		h.await(func(doc report.Document) bool {
			return doc.Memory != nil && doc.Memory.UsedBytes == 9 && doc.Turn != nil
		})
		g.emit(catalog.HealthMemory.Raise(catalog.Facts{}))
		h.awaitCopy(g)
		stop()
		if doc := h.await(is(report.StatusOffline)); doc.Failure.Class != report.MemoryPressure || doc.Terminal {
			t.Errorf("the hub says %+v", doc)
		}
		if _, err := h.Ask(t.Context(), "c1", receiver.Request{Action: report.ActionStop}); !errors.Is(err, receiver.ErrCannotHear) {
			t.Errorf("a command to a silent guest gives %v", err)
		}
	})
}

func TestACommandRunsOnce(t *testing.T) {
	eachTransport(t, receiver.Options{}, func(t *testing.T, h *hub) {
		var calls atomic.Int32
		started, finish := make(chan struct{}, 10), make(chan struct{})
		g := h.guest()
		g.runner.execute = func(context.Context, report.Action) (bool, string) {
			calls.Add(1)
			started <- struct{}{}
			<-finish
			return true, "retried"
		}
		g.run()
		h.await(is(report.StatusRunning))
		for range 2 {
			_, err := h.Ask(t.Context(), "c1", receiver.Request{Action: report.ActionRetry})
			testenv.Must(t, err)
		}
		<-started
		// The hub repeats a command until it has the outcome, also after a restart.
		h.stop()
		h.start()
		g.notice(1)
		h.awaitCopy(g)
		close(finish)
		testenv.Eventually(t, func() error {
			detail, _ := h.Inspect(t.Context(), "c1")
			if all := detail.Commands; len(all) != 1 || all[0].State != receiver.CommandDone || all[0].Message != "retried" {
				return fmt.Errorf("the commands are %+v", all)
			}
			return nil
		})
		if calls.Load() != 1 {
			t.Errorf("the command ran %d times", calls.Load())
		}
	})
}

func TestAnotherGuestsTokenIsRefused(t *testing.T) {
	eachTransport(t, receiver.Options{}, func(t *testing.T, h *hub) {
		g := h.guest(func(o *Options) { o.Target.Token = receiver.Token(secret, "c2") })
		g.notice(1)
		err := g.flush()
		if _, unknown := h.Status(t.Context(), "c1"); err == nil || unknown == nil || !g.warns(catalog.HubRefusedToken.Code) {
			t.Errorf("flush gives %v, and the hub knows the guest: %v", err, unknown == nil)
		}
	})
}

func TestAnUnknownAuthorityIsRefused(t *testing.T) {
	eachTransport(t, receiver.Options{}, func(t *testing.T, h *hub) {
		g := h.guest(func(o *Options) { o.Target.CAFile = "" })
		g.notice(1)
		if err, tls := g.flush(), h.caFile != ""; (err != nil) != tls || g.warns(catalog.HubBadCertificate.Code) != tls {
			t.Errorf("flush gives %v", err)
		}
	})
}

func TestOnlyAReceiptAcknowledges(t *testing.T) {
	var followed atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { followed.Store(true) }))
	defer elsewhere.Close()
	page := func(body string) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
	}
	for name, handler := range map[string]http.Handler{
		"a web page": page("<html>Sign in</html>"), "empty JSON": page("{}"), "nothing": page(""),
		"another's receipt": page(`{"receipt": {"incarnation": "other", "acked": 1}}`),
		"a redirect":        http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect),
	} {
		server := httptest.NewUnstartedServer(handler)
		server.Config.Protocols = new(http.Protocols)
		server.Config.Protocols.SetHTTP1(true)
		server.Config.Protocols.SetUnencryptedHTTP2(true)
		server.Start()
		for _, scheme := range []string{"http", "grpc"} {
			g := newGuest(t, scheme+"://"+server.Listener.Addr().String())
			g.notice(1)
			if err := g.flush(); err == nil || g.journal.Acked(g.Target().Address) != 0 || followed.Load() {
				t.Errorf("%s over %s gives %v", name, scheme, err)
			}
		}
		server.Close()
	}
}

func TestHubAddresses(t *testing.T) {
	for _, c := range []struct {
		hub       string
		cleartext bool
		complaint string
	}{
		{"https://hub.example.invalid/api/guests/", false, ""},
		{"grpcs://hub.example.invalid", false, ""},
		{"http://localhost:7070", false, ""},
		{"grpc://[::1]:7070", false, ""},
		{"grpc://hub.example.invalid:7070", true, ""},
		{"grpc://hub.example.invalid:7070", false, "cleartext"},
		{"http://127.0.0.1.example.invalid", false, "cleartext"},
		{"https://user:hunter2@hub.example.invalid", false, "CLAWGUEST_HUB_TOKEN"},
		{"grpc://localhost", false, "needs a port"},
		{"hub.example.invalid:7070", false, "grpcs://"},
	} {
		_, err := newEndpoint(Target{Address: c.hub, ID: "c1", Token: "token", AllowCleartext: c.cleartext})
		if text := fmt.Sprint(err); (err == nil) != (c.complaint == "") || !strings.Contains(text, c.complaint) || strings.Contains(text, "hunter2") {
			t.Errorf("%s gives %v, want %q", c.hub, err, c.complaint)
		}
	}
}

func TestThePresentStatusDoesNotQueueBehindABacklog(t *testing.T) {
	// At this rate the backlog would take far longer than the test may.
	eachTransport(t, receiver.Options{Rate: 1, Burst: 20}, func(_ *testing.T, h *hub) {
		g := h.guest()
		g.notice(2000)
		g.run()
		h.await(is(report.StatusRunning))
		g.emit(catalog.HealthMemory.Raise(catalog.Facts{}))
		h.await(is(report.StatusDegraded))
	})
}
