package receiver_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/clawguest/clawguest/report/internal/testutil"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/wire"
)

// postAs sends only standard headers, and returns the code of the refusal as the body has it.
func postAs(r *receiver.Receiver, id, token, body string) (status int, code wire.ErrorCode) {
	request := httptest.NewRequest(http.MethodPost, wire.Path+"?id="+id, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+token)
	answer := httptest.NewRecorder()
	r.ServeHTTP(answer, request)
	return answer.Code, wire.CodeInBody(answer.Body.String())
}

const greeting = `{"incarnation": "a"}`

func podAuthenticator(_ context.Context, token string) (receiver.Grant, error) {
	switch token {
	case "pod-token":
		return receiver.Grant{ID: "team.pod"}, nil
	case "deleted-pod-token":
		return receiver.Grant{}, fmt.Errorf("%w: the pod of %s is gone", receiver.ErrUnauthorized, token)
	case "unchecked-token":
		return receiver.Grant{}, fmt.Errorf("the API server is away, so %s waits", token)
	default:
		return receiver.Grant{}, nil
	}
}

func TestWhoMaySpeakForAnID(t *testing.T) {
	fleet := func(secret string, expires time.Time) string { return receiver.NewFleetToken(secret, "box-", expires) }
	valid, revoked := fleet(secret, time.Time{}), fleet(secret, time.Time{})
	isRevoked := func(serial string) bool { return strings.Contains(revoked, serial) }
	r := open(t, database(t), receiver.Options{Authenticators: []receiver.Authenticator{podAuthenticator, receiver.FleetAuthenticator(secret, "previous", isRevoked)}})
	for _, c := range []struct {
		id, token string
		want      wire.ErrorCode
	}{
		{"team.pod", "pod-token", ""},
		{"team.pod~2", "pod-token", ""},
		{"other.pod", "pod-token", wire.ErrorUnauthorized},
		{"team.pod2", "pod-token", wire.ErrorUnauthorized},
		{"team.pod", "deleted-pod-token", wire.ErrorUnauthorized},
		{"team.pod", "unchecked-token", wire.ErrorUnavailable},
		{"c1", receiver.Token(secret, "c1"), ""},
		{"c1", "", wire.ErrorUnauthorized},
		{"", valid, wire.ErrorNoID},
		{"box-1", valid, ""},
		{"box-1~2", valid, ""},
		{"box", valid, wire.ErrorUnauthorized},
		{"a-box-1", valid, wire.ErrorUnauthorized},
		{"box-1", revoked, wire.ErrorUnauthorized},
		{"box-1", fleet(secret, time.Now().Add(24*time.Hour)), ""},
		{"box-1", fleet(secret, time.Now().Add(-time.Second)), wire.ErrorUnauthorized},
		{"box-1", fleet("previous", time.Time{}), ""},
		{"box-1", fleet("another", time.Time{}), wire.ErrorUnauthorized},
		{"box-1", receiver.NewFleetToken(secret, "", time.Time{}), wire.ErrorUnauthorized},
	} {
		if status, code := postAs(r, c.id, c.token, greeting); code != c.want || (status == http.StatusOK) != (c.want == "") {
			t.Errorf("%q with %q gives %d %q, want %q", c.id, c.token, status, code, c.want)
		}
	}
	if err := r.Admit(t.Context(), "box-1", valid); !errors.Is(err, receiver.ErrUnauthorized) {
		t.Errorf("Admit, which cannot keep a fleet's sandboxes apart, gives %v", err)
	}
	if _, err := receiver.FleetAuthenticator(secret, "", nil)(t.Context(), fleet("", time.Time{})); !errors.Is(err, receiver.ErrUnauthorized) {
		t.Errorf("a token from the empty secret gives %v", err)
	}
}

// Each seed differs from the token in one character, as an edit of its serial, expiry or prefix would.
func FuzzFleetToken(f *testing.F) {
	const token = "cgf1_0123456789abcdef_4102444800_626f782d_c077a3a7e2a34d528ff9a75fcba928bd1207fec185c5f71d0459def052bf2387"
	authenticate := receiver.FleetAuthenticator(secret, "", nil)
	if grant, err := authenticate(f.Context(), token); err != nil || grant.Prefix != "box-" {
		f.Fatalf("a token of this release gives %+v, %v", grant, err)
	}
	for i := range token {
		f.Add(token[:i] + "1" + token[i+1:])
	}
	f.Fuzz(func(t *testing.T, other string) {
		if grant, _ := authenticate(t.Context(), other); other != token && grant.Prefix != "" {
			t.Errorf("%q is accepted", other)
		}
	})
}

func TestRefusalsAreCountedAndLoggedWithinBounds(t *testing.T) {
	var log strings.Builder
	r := open(t, database(t), receiver.Options{Logger: slog.New(slog.NewTextHandler(&log, nil)), Authenticators: []receiver.Authenticator{podAuthenticator}})
	own := receiver.Token(secret, "c1")
	postAs(r, "team.pod", "deleted-pod-token", greeting)
	postAs(r, own, "id-and-token-swapped", greeting)
	for i := range 100 {
		postAs(r, fmt.Sprint("c", i), "wrong", greeting)
		postAs(r, "team.pod", "unchecked-token", greeting)
	}
	postAs(r, "", own, greeting)
	postAs(r, "c1", own, `{`)
	postAs(r, "c1", own, `{}`)
	postAs(r, "c1", own, strings.Repeat(" ", wire.MaxDeliveryBytes+1))
	postAs(r, "c1", own, greeting)

	registry := prometheus.NewRegistry()
	registry.MustRegister(r.Metrics())
	families, err := registry.Gather()
	testutil.Must(t, err)
	counted := map[string]int{}
	for _, family := range families {
		for _, metric := range family.Metric {
			if family.GetName() == "clawguest_refusals_total" {
				counted[metric.Label[0].GetValue()] = int(metric.Counter.GetValue())
			}
		}
	}
	testutil.Must(t, r.Close())
	for code, want := range map[string]struct{ count, lines int }{
		"unauthorized": {102, 20}, "unavailable": {100, 1}, "no_id": {1, 1}, "invalid": {2, 1}, "too_large": {1, 1}, "full": {},
	} {
		if lines := strings.Count(log.String(), "code="+code); counted[code] != want.count || lines != want.lines {
			t.Errorf("%s is counted %d times and logged %d times, want %+v", code, counted[code], lines, want)
		}
	}
	for _, token := range []string{own[4:], "deleted-pod-token", "unchecked-token"} {
		if strings.Contains(log.String(), token) {
			t.Errorf("the log holds %s:\n%s", token, &log)
		}
	}
}
