//go:build real

package hub_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"sync/atomic"
	"testing"
)

// faultyProxy serves the hub at an address under a prefix, and can be made to fail as proxies do.
type faultyProxy struct {
	url   string
	fault atomic.Pointer[fault]
}

// A fault handles a request in the proxy's place. It may pass it on to the hub.
type fault func(w http.ResponseWriter, r *http.Request, hub http.Handler)

func startFaultyProxy(t *testing.T, address string) *faultyProxy {
	forward := &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", address },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	p := &faultyProxy{}
	p.clearFault()
	server := httptest.NewServer(http.StripPrefix("/agents", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		(*p.fault.Load())(w, r, forward)
	})))
	t.Cleanup(server.Close)
	p.url = server.URL + "/agents"
	return p
}

func (p *faultyProxy) set(f fault) { p.fault.Store(&f) }

func (p *faultyProxy) clearFault() {
	p.set(func(w http.ResponseWriter, r *http.Request, hub http.Handler) { hub.ServeHTTP(w, r) })
}

// answerJSON writes an error in the very shape of the hub's.
func answerJSON(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprint(w, `{"error": "no route"}`)
}

// failCommands answers each request for a change with a 504, after passing it on or not.
func failCommands(passOn bool) fault {
	return failing(func(r *http.Request) bool { return r.Method != http.MethodGet }, passOn)
}

// failing does that to the chosen requests.
func failing(isChosen func(*http.Request) bool, passOn bool) fault {
	return func(w http.ResponseWriter, r *http.Request, hub http.Handler) {
		if !isChosen(r) {
			hub.ServeHTTP(w, r)
			return
		}
		if passOn {
			hub.ServeHTTP(httptest.NewRecorder(), r)
		}
		answerJSON(w, http.StatusGatewayTimeout)
	}
}
