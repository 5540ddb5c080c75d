package uplink

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/protocol"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/wiregrpc"
	"github.com/clawguest/clawguest/testenv"
)

// serveBoth serves HTTP/1.1 and HTTP/2 in clear, and returns the host and port.
func serveBoth(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func expectWarning(t *testing.T, what string, err error, want catalog.Warning) {
	t.Helper()
	if got, ok := errors.AsType[*deliveryError](err); !ok || got.warning != want {
		t.Errorf("%s gives %v, want %s", what, err, want.Code)
	}
}

func TestTheWrongSchemeIsNoReceiver(t *testing.T) {
	eachTransport(t, receiver.Options{}, func(t *testing.T, h *hub) {
		target := h.guest().Target()
		testenv.Must(t, Probe(t.Context(), target))
		wrong := map[string]string{"grpc": "grpcs", "http": "grpc", "https": "grpcs"}[h.scheme]
		if wrong != "" {
			target.Address = wrong + "://" + h.address
			expectWarning(t, wrong, Probe(t.Context(), target), catalog.HubNotReceiver)
		}
	})
}

func TestGRPCStatusesAreExplained(t *testing.T) {
	for status, want := range map[string]catalog.Warning{
		"16": catalog.HubRefusedToken, "12": catalog.HubNotReceiver, "14": catalog.HubUnreachable, "0": catalog.HubUnreachable,
	} {
		for _, place := range []string{"", http.TrailerPrefix} {
			address := serveBoth(t, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path != wiregrpc.UplinkService_Connect_FullMethodName || r.Header.Get("Te") != "trailers" {
					t.Errorf("the request is %+v", r)
				}
				w.Header().Set("Content-Type", "application/grpc+proto")
				w.Header().Set(place+"Grpc-Status", status)
				w.Header().Set(place+"Grpc-Message", "100%25 away")
			})
			err := Probe(t.Context(), Target{Address: "grpc://" + address, ID: "c1"})
			if expectWarning(t, place+status, err, want); status != "16" && !strings.Contains(err.Error(), "100% away") {
				t.Errorf("the hub's words are not in %v", err)
			}
		}
	}
}

func TestATunnelLosesNothingThatFollowsTheProxysAnswer(t *testing.T) {
	for answer, complaint := range map[string]string{"200 Connection established": "", "407 Who are you": "HTTP 407"} {
		guest, proxy := net.Pipe()
		go func() {
			defer proxy.Close()
			request, err := http.ReadRequest(bufio.NewReader(proxy))
			if err != nil || request.Method != http.MethodConnect || request.Host != "hub.invalid:7070" || request.Header.Get("Proxy-Authorization") != "Basic dTpw" {
				t.Errorf("the proxy got %+v, %v", request, err)
			}
			_, _ = io.WriteString(proxy, "HTTP/1.1 "+answer+"\r\n\r\nsettings")
		}()
		err := openTunnel(guest, &url.URL{User: url.UserPassword("u", "p")}, "hub.invalid:7070")
		rest, _ := io.ReadAll(guest)
		if string(rest) != "settings" || (err == nil) != (complaint == "") || err != nil && !strings.Contains(err.Error(), complaint) {
			t.Errorf("%s gives %v, and then %q", answer, err, rest)
		}
	}
}

func FuzzReadAnswer(f *testing.F) {
	for _, seed := range []string{"", "\x00\x00\x00\x00\x02\x10\x01", "\x01\x00\x00\x00\x00", "\x00\xff\xff\xff\xff", "\x00\x00\x00\x00\x09a", "\x00\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		stream := bytes.NewReader(data)
		answer, err := readAnswer(stream)
		if errors.Is(err, errStreamEnded) != (len(data) == 0) || len(data) > 0 && err != nil && Remedy(err) == "" {
			t.Fatalf("the error is %v", err)
		}
		if err == nil {
			if want, _ := protocol.AnswerFromProto(data[prefixBytes : len(data)-stream.Len()]); answer.CommandWaiting != want.CommandWaiting {
				t.Errorf("the answer is %+v", answer)
			}
		}
	})
}
