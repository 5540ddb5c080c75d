package outbound_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/hub/outbound"
	"github.com/clawguest/clawguest/testenv"
)

func TestParseURLRefusesWithoutQuotingTheURL(t *testing.T) {
	for _, text := range []string{"hub.example/secret", "ftp://hub.example/secret", "https:///secret", "https://hub.example/secret%zz"} {
		if _, err := outbound.ParseURL(text); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gives the error %v", text, err)
		}
	}
}

func TestIsCleartext(t *testing.T) {
	for text, want := range map[string]bool{
		"https://hub.example": false, "http://localhost:8080": false, "http://127.0.0.1": false, "http://[::1]:8080": false,
		"http://hub.example": true, "http://192.0.2.1": true, "http://localhost.example": true, "http://localhost@hub.example": true,
	} {
		target, err := outbound.ParseURL(text)
		testenv.Must(t, err)
		if got := outbound.IsCleartext(target); got != want {
			t.Errorf("%s gives %t", text, got)
		}
	}
}

func do(t *testing.T, timeout time.Duration, handler http.HandlerFunc) (status int, err error) {
	server := httptest.NewServer(handler)
	defer server.Close()
	request, err := http.NewRequest(http.MethodPost, server.URL+"/secret", nil)
	testenv.Must(t, err)
	response, err := outbound.Do(request, timeout)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

func TestDoFollowsNoRedirect(t *testing.T) {
	status, err := do(t, time.Minute, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/secret" {
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		}
	})
	if status != http.StatusTemporaryRedirect {
		t.Errorf("a redirect gives %d, %v", status, err)
	}
}

func TestDoTimesOutWithoutQuotingTheURL(t *testing.T) {
	_, err := do(t, 20*time.Millisecond, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	if err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("the error is %v", err)
	}
}
