package openclaw

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

func TestLivenessStartUpAndChannelsAreThreeQuestions(t *testing.T) {
	t.Parallel()
	var failing, startup atomic.Value
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/startupz":
			fmt.Fprint(w, startup.Load())
		case r.URL.Path == "/readyz" && failing.Load() == "hangs":
			<-r.Context().Done()
			panic(http.ErrAbortHandler) // A return would answer 200, which a client that is still closing its TLS connection can read.
		case r.URL.Path == "/readyz" && failing.Load() != "[]":
			w.WriteHeader(http.StatusServiceUnavailable)
			fmt.Fprintf(w, `{"failing": %s}`, failing.Load())
		}
	}))
	defer server.Close()
	port := server.Listener.Addr().(*net.TCPAddr).Port
	a, warnings := newAgent(t, fmt.Sprintf("{gateway: {port: %d, tls: {enabled: true}}, channels: {ours: {}}}", port))
	const page, starting, started = "<html>", `{"status": "starting"}`, `{"status": "started"}`
	for _, step := range []struct {
		failing, startup string
		alive            bool
		want             string
	}{
		{`["startup-sidecars"]`, page, false, ""},
		{`["some-new-phase"]`, starting, false, ""},
		{`null`, page, false, ""},
		{`["telegram"]`, page, true, "warning channel_down telegram"},
		{`["telegram", "ours"]`, started, true, "warning channel_down ours"},
		{"hangs", started, true, ""},
		{`["ours", "agent-database:canary"]`, started, true, "warning gateway_not_ready, warning_cleared channel_down telegram"},
		{`["gateway-draining"]`, `{"status": "draining"}`, true, "warning_cleared channel_down ours, warning_cleared gateway_not_ready"},
		{`null`, page, true, ""},
		{`[]`, started, true, ""},
	} {
		failing.Store(step.failing)
		startup.Store(step.startup)
		*warnings = nil
		if err := a.Probe(t.Context()); (err == nil) != step.alive || strings.Join(*warnings, ", ") != step.want {
			t.Errorf("%+v gives %v and %q", step, err, *warnings)
		}
	}
	server.Close()
	if a.Probe(t.Context()) == nil {
		t.Error("a gateway that is gone passes")
	}
}
