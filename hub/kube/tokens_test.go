package kube

import (
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/clawguest/clawguest/hub/datadir"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/sqlstore"
	"github.com/clawguest/clawguest/testenv"
)

// These tests have a stand-in for the API server and the clock. Those in test/watcher use the real ones.

const (
	accepted = `{"status": {"authenticated": true, "audiences": ["clawguest"],
		"user": {"username": "system:serviceaccount:a:default", "extra": {"authentication.kubernetes.io/pod-uid": ["u1"]}}}}`
	rejected = `{"status": {"error": "invalid bearer token"}}`
	away     = ""
)

// fixture is a watcher that knows the pod a/p.
type fixture struct {
	*Watcher
	t     *testing.T
	clock time.Time
	key   podKey
	pod   *pod
	// answer is what the API server says of any token, and requests counts its calls.
	answer   atomic.Value
	requests atomic.Int64
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, clock: epoch, key: podKey{"a.p", "u1"}, pod: podOf(t, "{metadata: {name: p, namespace: a, uid: u1, creationTimestamp: T0}, spec: {nodeName: n}}")}
	f.answer.Store(accepted)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.requests.Add(1)
		switch answer := f.answer.Load(); {
		case answer == away:
			w.WriteHeader(http.StatusBadGateway)
		case r.Method == http.MethodGet:
			fmt.Fprint(w, `{"items": []}`)
		default:
			fmt.Fprint(w, answer)
		}
	}))
	t.Cleanup(server.Close)
	client, err := newClient(&rest.Config{Host: server.URL})
	testenv.Must(t, err)
	db, err := datadir.Dir(t.TempDir()).Database(t.Context(), "hub.db")
	testenv.Must(t, err)
	t.Cleanup(func() { db.Close() })
	f.Watcher, err = New(t.Context(), Config{Selector: DefaultSelector, Audience: DefaultAudience}, client, sqlstore.For(db), slog.New(slog.DiscardHandler))
	testenv.Must(t, err)
	t.Cleanup(func() { f.Close() })
	f.now = func() time.Time { return f.clock }
	f.pods.put(f.key, f.pod, time.Time{})
	return f
}

// tokenFor returns a token that expires an hour after epoch.
func tokenFor(uid, signature string) string {
	payload := fmt.Sprintf(`{"aud": ["clawguest"], "exp": %d, "kubernetes.io": {"namespace": "a", "pod": {"name": "p", "uid": %q}}}`, epoch.Add(time.Hour).Unix(), uid)
	return "header." + base64.RawURLEncoding.EncodeToString([]byte(payload)) + "." + signature
}

// expect lets time pass, presents the pod's token, and checks the outcome and the total of requests.
func (f *fixture) expect(after time.Duration, want string, requests int64) {
	f.t.Helper()
	f.clock = f.clock.Add(after)
	grant, err := f.Authenticate(f.t.Context(), tokenFor("u1", "signature"))
	got := grant.ID
	if errors.Is(err, receiver.ErrUnauthorized) {
		got = "refused"
	} else if err != nil {
		got = "cannot tell"
	}
	if got != want || f.requests.Load() != requests {
		f.t.Fatalf("the outcome is %q (%v) after %d requests, and should be %q after %d", got, err, f.requests.Load(), want, requests)
	}
}

func TestReviewsAreKeptAndRenewed(t *testing.T) {
	f := newFixture(t)
	f.expect(0, "a.p", 1)
	f.answer.Store(rejected)
	f.expect(reviewAgainAfter-time.Second, "a.p", 1)
	f.expect(time.Second, "refused", 2)
	f.expect(time.Second, "refused", 2)
	f.answer.Store(accepted)
	f.expect(retryAfter, "a.p", 3)
	f.expect(time.Hour, "refused", 3)
}

func TestAPIServerThatIsAwayRefusesNobody(t *testing.T) {
	f := newFixture(t)
	f.answer.Store(away)
	f.expect(0, "cannot tell", 1)
	f.answer.Store(accepted)
	f.expect(0, "a.p", 2)
	f.answer.Store(away)
	f.expect(30*time.Minute, "a.p", 3)
	f.expect(time.Second, "a.p", 3)
	f.expect(30*time.Minute, "refused", 3)
}

func TestPodThatHasGoneDeliversForAWhile(t *testing.T) {
	f := newFixture(t)
	f.expect(0, "a.p", 1)
	f.answer.Store(rejected)
	f.pods.put(f.key, f.pod, f.clock)
	f.expect(2*reviewAgainAfter, "a.p", 1)
	f.pods.removeGone(f.key)
	f.expect(0, "refused", 2)
}

func TestOnlyAServiceAccountsReviewCounts(t *testing.T) {
	for _, change := range [][2]string{{"system:serviceaccount:a:", "oidc:"}, {"serviceaccount:a:", "serviceaccount:ab:"}, {"u1", "u2"}, {`"clawguest"`, `"other"`}} {
		f := newFixture(t)
		f.answer.Store(strings.Replace(accepted, change[0], change[1], 1))
		f.expect(0, "refused", 1)
	}
}

func TestMadeUpTokensCannotCrowdOutAPod(t *testing.T) {
	f := newFixture(t)
	f.answer.Store(rejected)
	for i := range 1000 {
		if _, err := f.Authenticate(t.Context(), tokenFor("unknown", fmt.Sprint(i))); err == nil {
			t.Fatal("a made-up token was accepted")
		}
	}
	f.answer.Store(accepted)
	f.expect(0, "a.p", int64(f.reviews.unknownPods.Burst())+1)
}

func FuzzToken(f *testing.F) {
	f.Add(tokenFor("u1", "signature"))
	f.Add(receiver.Token("secret", "c1"))
	f.Fuzz(func(t *testing.T, token string) {
		if _, ok := readClaims(token); ok && strings.Count(token, ".") != 2 {
			t.Errorf("%q was taken for a JSON Web Token", token)
		}
	})
}
