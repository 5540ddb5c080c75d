package clawapi_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/hub/clawapi"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/retry"
	"github.com/clawguest/clawguest/testenv"
)

func serve(t *testing.T, handler http.HandlerFunc) (*clawapi.Client, *httptest.Server) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	hub, err := url.Parse(server.URL + "/prefix")
	testenv.Must(t, err)
	return &clawapi.Client{Hub: hub, Token: "user-token"}, server
}

func TestPromptGoesToTheClawsMessageRoute(t *testing.T) {
	client, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		var message struct{ Content string }
		if err := json.NewDecoder(r.Body).Decode(&message); err != nil || message.Content != retry.Prompt {
			t.Errorf("the message is %+v: %v", message, err)
		}
		if got := r.Method + " " + r.RequestURI + " " + r.Header.Get("Authorization"); got != "POST /prefix/api/messages/a%2Fb%3Fc Bearer user-token" {
			t.Errorf("the request is %s", got)
		}
		_, _ = io.WriteString(w, `{"id": "m1"}`)
	})
	if state, message := client.Prompt(t.Context(), "a/b?c"); state != receiver.CommandDone {
		t.Errorf("the prompt is %s: %s", state, message)
	}
}

// A failed retry may be sent again, so "failed" must mean that the prompt was not accepted.
func TestPromptFailsOnlyIfItCannotHaveArrived(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		want   receiver.CommandState
		text   string
	}{
		{401, "", receiver.CommandFailed, "CLAWGUEST_ELASTICCLAW_TOKEN"},
		{403, "", receiver.CommandFailed, "CLAWGUEST_ELASTICCLAW_TOKEN"},
		{307, "", receiver.CommandFailed, "redirects"},
		{404, "", receiver.CommandFailed, "404"},
		{503, "", receiver.CommandFailed, "503"},
		{200, "\n<!doctype html>", receiver.CommandFailed, "web page"},
		{500, "", receiver.CommandUnanswered, "500"},
		{504, "", receiver.CommandUnanswered, "504"},
		{200, `{"id":`, receiver.CommandUnanswered, retry.MayHaveArrived},
		{200, "null", receiver.CommandUnanswered, retry.MayHaveArrived},
	} {
		client, _ := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		})
		if state, message := client.Prompt(t.Context(), "c1"); state != c.want || !strings.Contains(message, c.text) {
			t.Errorf("%d %q gives %s (%s), want %s with %q", c.status, c.body, state, message, c.want, c.text)
		}
	}

	client, server := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	if state, message := client.Prompt(t.Context(), "c1"); state != receiver.CommandUnanswered {
		t.Errorf("a dropped connection gives %s: %s", state, message)
	}
	server.Close()
	if state, message := client.Prompt(t.Context(), "c1"); state != receiver.CommandFailed {
		t.Errorf("a refused connection gives %s: %s", state, message)
	}
}
