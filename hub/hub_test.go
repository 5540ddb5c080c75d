package hub_test

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/clawguest/clawguest/hub"
	"github.com/clawguest/clawguest/hub/datadir"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/wire"
	"github.com/clawguest/clawguest/report/wiregrpc"
	"github.com/clawguest/clawguest/testenv"
)

const hubSecret, operatorToken = "hub-secret-0000", "operator-token-0000"

func configFor(dir string) hub.Config {
	return hub.Config{
		Data: datadir.Dir(dir), HubSecret: hubSecret, OperatorToken: operatorToken,
		Log: slog.New(slog.DiscardHandler), Limits: receiver.Options{OfflineAfter: time.Hour, KeepFor: time.Hour},
	}
}

// startHub serves dir on loopback until stop is called or the test ends.
func startHub(t *testing.T, dir string) (address string, stop func()) {
	h, err := hub.Open(t.Context(), configFor(dir))
	testenv.Must(t, err)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	testenv.Must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	served := make(chan error, 1)
	go func() { served <- h.Serve(ctx, listener) }()
	stop = sync.OnceFunc(func() {
		cancel()
		select {
		case err := <-served:
			testenv.Must(t, err)
		case <-time.After(time.Minute):
			t.Fatal("the hub has not shut down")
		}
		testenv.Must(t, h.Close())
	})
	t.Cleanup(stop)
	return listener.Addr().String(), stop
}

func startedRun() *wire.Delivery {
	return &wire.Delivery{
		Incarnation: "one", Runner: "runner", Heartbeat: &wire.Heartbeat{},
		Reports: []*wire.Report{wire.FromReport(report.Report{Seq: 1, Kind: report.KindRunStarted, Run: &report.Run{}})},
	}
}

// call makes a request, and decodes the response into result if that is not nil.
func call(t *testing.T, method, url string, headers map[string]string, body []byte, result any) int {
	t.Helper()
	request, err := http.NewRequest(method, url, bytes.NewReader(body))
	testenv.Must(t, err)
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	testenv.Must(t, err)
	defer response.Body.Close()
	if result != nil {
		testenv.Must(t, json.NewDecoder(response.Body).Decode(result))
	}
	return response.StatusCode
}

func TestBothTransportsShareAPortAndTheirReportsSurviveARestart(t *testing.T) {
	dir := t.TempDir()
	address, stop := startHub(t, dir)

	body, err := wire.EncodeJSON(startedRun())
	testenv.Must(t, err)
	for token, want := range map[string]int{
		receiver.Token(hubSecret, "by-http"): http.StatusOK,
		receiver.Token(hubSecret, "another"): http.StatusUnauthorized,
		operatorToken:                        http.StatusUnauthorized,
	} {
		if got := call(t, http.MethodPost, "http://"+address+wire.Path, wire.Headers("by-http", token), body, nil); got != want {
			t.Errorf("a delivery with the token %s gives %d, want %d", token, got, want)
		}
	}
	if got := call(t, http.MethodGet, "http://"+address+"/", nil, nil, nil); got != http.StatusOK {
		t.Errorf("the page gives %d", got)
	}

	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	testenv.Must(t, err)
	defer conn.Close()
	ctx := metadata.NewOutgoingContext(t.Context(), metadata.New(wire.Headers("by-grpc", receiver.Token(hubSecret, "by-grpc"))))
	stream, err := wiregrpc.NewUplinkServiceClient(conn).Connect(ctx)
	testenv.Must(t, err)
	testenv.Must(t, stream.Send(startedRun()))
	if answer, err := stream.Recv(); answer.GetReceipt().GetAcked() != 1 {
		t.Fatalf("the stream answers %v, %v", answer, err)
	}

	// The open stream must not hold up the shutdown.
	stop()
	if _, err := stream.Recv(); err == nil {
		t.Error("the stream outlives the hub")
	}

	address, _ = startHub(t, dir)
	for _, id := range []string{"by-http", "by-grpc"} {
		var doc report.Document
		call(t, http.MethodGet, "http://"+address+"/v1/guests/"+id, map[string]string{"Authorization": "Bearer " + operatorToken}, nil, &doc)
		if doc.Status != report.StatusStarting {
			t.Errorf("after a restart, %s is %+v", id, doc)
		}
	}
}

func TestOpenNamesADamagedDatabase(t *testing.T) {
	for _, name := range []string{"hub.db", "guests.db"} {
		dir := t.TempDir()
		testenv.Must(t, os.WriteFile(filepath.Join(dir, name), bytes.Repeat([]byte("damaged "), 100), 0o600))
		if _, err := hub.Open(t.Context(), configFor(dir)); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("a damaged %s gives the error %v", name, err)
		}
	}
}
