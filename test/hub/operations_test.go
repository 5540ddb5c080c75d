//go:build real

package hub_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/wire"
	"github.com/clawguest/clawguest/report/wiregrpc"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/cgroups"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestAlertRulesAndMetricsPassPromtool(t *testing.T) {
	t.Parallel()
	deploy := filepath.Join(testenv.Root(t), "deploy")
	promtool := func(input string, args ...string) {
		t.Helper()
		cmd := exec.Command(testenv.Program(t, "promtool"), args...)
		cmd.Dir, cmd.Stdin = deploy, strings.NewReader(input)
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, output)
		}
	}
	promtool("", "test", "rules", "alerts_test.yml")
	hub, _ := hubWithWebhook(t)
	_, metrics := hub.Call(t, http.MethodGet, "/metrics", "")
	promtool(strings.Join(regexp.MustCompile(`(?m)^(# \w+ )?clawguest_.*\n`).FindAllString(metrics, -1), ""), "check", "metrics")
	rules, err := os.ReadFile(filepath.Join(deploy, "alerts.yml"))
	testenv.Must(t, err)
	for _, name := range regexp.MustCompile(`clawguest_\w+`).FindAllString(string(rules), -1) {
		// Only a hub with --kubernetes gives this one, and test/watcher waits for it.
		if name != "clawguest_kubernetes_watching" && !regexp.MustCompile(`(?m)^`+name+`[ {]`).MatchString(metrics) {
			t.Errorf("a rule uses %s, which the hub does not give", name)
		}
	}
}

// sendAsOneGuest makes deliveries on a stream of its own, and returns the first error.
func sendAsOneGuest(t *testing.T, hub *sandbox.Hub, deliveries ...*wire.Delivery) error {
	conn, err := grpc.NewClient(hub.Address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx := metadata.NewOutgoingContext(t.Context(), metadata.New(wire.Headers("large", receiver.Token(sandbox.HubSecret, "large"))))
	stream, err := wiregrpc.NewUplinkServiceClient(conn).Connect(ctx)
	for i := 0; err == nil && i < len(deliveries); i++ {
		_ = stream.Send(deliveries[i]) // Recv gives the reason for a failure.
		_, err = stream.Recv()
	}
	return err
}

func TestOneTokenCannotExhaustTheHub(t *testing.T) {
	t.Parallel()
	hub := sandbox.NewHub(t)
	hub.Home.Limit(cgroups.Limits{Memory: 192 << 20})
	hub.Start()
	s := guestOf(t, hub, "grpc", "c1")
	runAgent(s)

	// withChecks gives reports that the status would rest on, each with that many empty checks.
	withChecks := func(after, reports, checks int) *wire.Delivery {
		d := &wire.Delivery{Incarnation: "one", After: uint64(after)}
		for seq := after + 1; seq <= after+reports; seq++ {
			list := append(slices.Repeat([]*wire.Check{{}}, checks-1), &wire.Check{Name: fmt.Sprint(seq)})
			d.Reports = append(d.Reports, &wire.Report{Seq: uint64(seq), Kind: "checks", Checks: list})
		}
		return d
	}
	for i := range 100 {
		testenv.Must(t, sendAsOneGuest(t, hub, withChecks(i, 1, 20_000)))
	}
	for i := range 3 {
		testenv.Must(t, sendAsOneGuest(t, hub, withChecks(100+30*i, 30, 1000)))
	}

	emptyReports := &wire.Delivery{Incarnation: "one", Reports: slices.Repeat([]*wire.Report{{}}, 500_000)}
	if err := sendAsOneGuest(t, hub, emptyReports); err == nil || !strings.Contains(err.Error(), "larger than max") {
		t.Errorf("a megabyte of empty reports gives %v", err)
	}
	body := []byte(`{"incarnation": "one", "reports": [{}` + strings.Repeat(",{}", 300_000) + "]}")
	var senders sync.WaitGroup
	for i := range 40 {
		// These are refused, or are ended by the newer ones.
		senders.Go(func() { _ = sendAsOneGuest(t, hub, []*wire.Delivery{emptyReports, withChecks(0, 30, 1000)}[i%2]) })
		senders.Go(func() {
			request, _ := http.NewRequest(http.MethodPost, hub.URL()+wire.Path, bytes.NewReader(body))
			for name, value := range wire.Headers("large", receiver.Token(sandbox.HubSecret, "large")) {
				request.Header.Set(name, value)
			}
			if response, err := http.DefaultClient.Do(request); err == nil {
				response.Body.Close()
			}
		})
	}
	senders.Wait()
	awaitAnswer(t, hub, "/v1/guests/large/view", http.StatusOK, "report_refused")
	t.Logf("the hub's peak is %.0f MiB", hub.Process.MiB("VmHWM"))

	hub.Kill()
	hub.Start()
	s.Do("restart").Want(0)
	agree(t, hub, s, sandbox.Runs("agent", 1))
	if kills := hub.Home.Group.OOMKills(); kills > 0 {
		t.Errorf("the hub was killed %d times for lack of memory", kills)
	}
}
