package wsclient

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/clawguest/clawguest/internal/openclawconfig"
	"github.com/clawguest/clawguest/testenv"
)

type request struct {
	ID, Method string
	Params     struct {
		Scopes []string
		Auth   map[string]string
		Device any
	}
}

func endpointOf(server *httptest.Server) openclawconfig.Endpoint {
	return openclawconfig.Endpoint{Port: server.Listener.Addr().(*net.TCPAddr).Port, Token: "right"}
}

// serve plays a gateway's handshake, and then sends frames.
func serve(t *testing.T, frames ...[]byte) (openclawconfig.Endpoint, <-chan request) {
	requests := make(chan request, 2)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		socket, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		defer func() { _ = socket.CloseNow() }()
		ctx := t.Context()
		_ = wsjson.Write(ctx, socket, object{"type": "event", "event": "connect.challenge"})
		for range cap(requests) {
			var req request
			if wsjson.Read(ctx, socket, &req) != nil {
				return
			}
			requests <- req
			answer := object{"type": "res", "id": req.ID, "ok": true}
			if req.Method == "connect" && req.Params.Auth["token"] != "right" { //nolint:usestdlibvars // the gateway's method, not HTTP's
				answer["ok"], answer["error"] = false, object{"code": "INVALID_REQUEST", "details": object{"code": "AUTH_TOKEN_MISMATCH"}}
			}
			_ = wsjson.Write(ctx, socket, answer)
		}
		for _, frame := range frames {
			_ = socket.Write(ctx, websocket.MessageText, frame)
		}
		_, _, _ = socket.Read(ctx)
	}))
	t.Cleanup(server.Close)
	return endpointOf(server), requests
}

func TestObserverAsksOnlyToRead(t *testing.T) {
	endpoint, requests := serve(t)
	observer, err := Observe(t.Context(), endpoint)
	testenv.Must(t, err)
	defer observer.Close()
	if hello := <-requests; !slices.Equal(hello.Params.Scopes, []string{"operator.read"}) || hello.Params.Device != nil {
		t.Errorf("signed in with %+v", hello.Params)
	}
	if second := <-requests; second.Method != "sessions.subscribe" {
		t.Errorf("went on with %s", second.Method)
	}
}

func TestObserverSurvivesMalformedAndHugeFrames(t *testing.T) {
	endpoint, _ := serve(t, hugeFrame(`oops`, "x", ""), []byte(`{"type":"event"`), []byte(`{"type":"res","id":"other"}`), hugeOutput())
	observer, err := Observe(t.Context(), endpoint)
	testenv.Must(t, err)
	defer observer.Close()
	var event Event
	allocated := allocatedBy(func() { event, err = observer.Next(t.Context()) })
	if err != nil || event.Session != "last" || allocated > 2<<20 {
		t.Errorf("session %q, %d bytes allocated, error %v", event.Session, allocated, err)
	}
}

func TestWrongCredentialsAreToldApart(t *testing.T) {
	endpoint, _ := serve(t)
	endpoint.Token = "wrong"
	_, err := Observe(t.Context(), endpoint)
	if refusal, ok := errors.AsType[*RefusedError](err); !ok || !refusal.Credentials() {
		t.Errorf("got %v, want a refusal of the credentials", err)
	}
}

func TestTheSpareSecretIsTried(t *testing.T) {
	endpoint, requests := serve(t)
	endpoint.Token, endpoint.Spare = "wrong", "right"
	go func() { <-requests }()
	observer, err := Observe(t.Context(), endpoint)
	testenv.Must(t, err)
	observer.Close()
}

func TestASecretThatWasNotFoundIsToldApart(t *testing.T) {
	endpoint, _ := serve(t)
	endpoint.Token, endpoint.SecretUnknown = "", true
	if _, err := Observe(t.Context(), endpoint); !errors.Is(err, ErrSecretUnknown) {
		t.Errorf("got %v", err)
	}
}

func TestRedirectIsNotFollowed(t *testing.T) {
	var followed atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { followed.Store(true) }))
	defer elsewhere.Close()
	server := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusFound))
	defer server.Close()
	if _, err := Observe(t.Context(), endpointOf(server)); err == nil || followed.Load() {
		t.Errorf("error %v, followed %t", err, followed.Load())
	}
}
