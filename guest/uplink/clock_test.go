package uplink

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/wire"
	"github.com/clawguest/clawguest/testenv"
)

func TestEveryTransportTellsTheHubsTime(t *testing.T) {
	eachTransport(t, receiver.Options{}, func(t *testing.T, h *hub) {
		link, asked := openLink(t, h.guest().Target()), time.Now()
		for range 2 {
			answer, err := link.exchange(t.Context(), &wire.Delivery{Incarnation: "i"})
			if skew := clockSkew(time.UnixMilli(int64(answer.GetSentAtMs())), asked, time.Now()); err != nil || skew.Abs() > time.Second {
				t.Errorf("the skew is %s, %v", skew, err)
			}
		}
	})
}

func TestAWrongClockIsWarnedOfUntilItIsRight(t *testing.T) {
	t.Parallel()
	dates := make(chan time.Duration, 1)
	h := &hub{t: t, scheme: "http", address: "127.0.0.1:0", database: t.TempDir() + "/hub.db"}
	h.start()
	defer h.stop()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		offset := <-dates
		dates <- offset
		w.Header().Set("Date", time.Now().Add(offset).UTC().Format(http.TimeFormat))
		h.ServeHTTP(w, r)
	}))
	defer server.Close()
	g := newGuest(t, server.URL)
	dates <- 0
	for _, step := range []struct {
		hubAhead time.Duration
		want     string
	}{{time.Minute, ""}, {5 * time.Minute, "5m behind"}, {210 * time.Second, "5m behind"}, {0, ""}, {-2 * time.Hour, "2h ahead of"}} {
		<-dates
		dates <- step.hubAhead
		g.notice(1)
		testenv.Must(t, g.flush())
		doc, _ := h.Status(h.t.Context(), "c1")
		if g.warns(catalog.HubClockSkew.Code) != (step.want != "") || step.want != "" && !strings.Contains(doc.Warnings[0].Message, step.want) {
			t.Errorf("with the hub %s ahead, its warnings are %+v", step.hubAhead, doc.Warnings)
		}
	}
}

func TestAPauseIsNoSkew(t *testing.T) {
	asked := time.Now()
	if skew := clockSkew(asked.Add(time.Second), asked, asked.Add(time.Hour)); skew != 0 {
		t.Errorf("the skew is %s", skew)
	}
}
