// Package model is a provider on loopback that a test scripts. It speaks four APIs,
// and every script works on each. It is the only thing that tests against a real
// agent fake. It is not Go API.
//
// A script is chosen by a marker in the user's message, so one server and one
// gateway serve many scenarios, also at once:
//
//	server := model.Start(t)
//	server.On("[build]", model.Exec("make"), model.Text("Built."))
//	server.On("[slow]", model.ByModel(model.Silence(), model.Text("From the fallback.")))
package model

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// The models that a scratch OpenClaw config lists for this provider.
const (
	Primary  = "main"
	Fallback = "backup"
)

// API is a provider's protocol, under the name that OpenClaw's config has for it.
type API string

// The APIs that a [Server] speaks.
const (
	Chat      API = "openai-completions"
	Responses API = "openai-responses"
	Anthropic API = "anthropic-messages"
	Google    API = "google-generative-ai"
)

// DefaultText answers a turn that no script claims.
const DefaultText = "Done."

// Server is a scripted provider. It is safe for concurrent use.
type Server struct {
	http *httptest.Server

	mu       sync.Mutex
	scripts  map[string][]Reply
	aside    Reply
	requests []Request
}

// Start serves until the test ends.
func Start(t testing.TB) *Server {
	t.Helper()
	s := &Server{scripts: map[string][]Reply{}}
	mux := http.NewServeMux()
	mux.Handle("POST /v1/chat/completions", s.handler(Chat, chat{}))
	mux.Handle("POST /v1/responses", s.handler(Responses, responses{}))
	mux.Handle("POST /v1/messages", s.handler(Anthropic, anthropic{}))
	mux.Handle("POST /v1beta/models/{call}", s.handler(Google, google{}))
	s.http = httptest.NewServer(mux)
	t.Cleanup(func() {
		// Close waits for handlers, and a silent one returns only when its client is gone.
		_ = s.http.Listener.Close()
		s.http.CloseClientConnections()
		s.http.Close()
	})
	return s
}

// URL is the base URL for [Chat] and [Responses].
func (s *Server) URL() string { return s.BaseURL(Chat) }

// BaseURL is what a client of that API is configured with.
func (s *Server) BaseURL(api API) string {
	return s.http.URL + map[API]string{Chat: "/v1", Responses: "/v1", Google: "/v1beta"}[api]
}

// On scripts the turns whose latest marker is this one, and replaces any earlier
// script for it. The first reply answers the user's message, the second the first
// tool result, and so on; the last one repeats. A request that the agent retries
// gets the same reply again. The empty marker claims what no other does.
func (s *Server) On(marker string, first Reply, rest ...Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scripts[marker] = append([]Reply{first}, rest...)
}

// OnAside replaces the reply to the calls that an agent makes for itself, as to compact a session.
func (s *Server) OnAside(reply Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.aside = reply
}

// Requests returns the requests of turns so far that carry marker, in order. The
// empty marker returns every turn's. Asides are left out.
func (s *Server) Requests(marker string) []Request {
	return slices.DeleteFunc(s.All(), func(r Request) bool {
		return r.Aside() || marker != "" && !slices.ContainsFunc(r.Messages, func(m Message) bool {
			return m.Role == "user" && strings.Contains(m.Text, marker)
		})
	})
}

// All returns every request so far, asides included.
func (s *Server) All() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) handler(api API, d dialect) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		request := Request{API: api, Body: body}
		if err := d.parse(&request, r); err != nil {
			http.Error(w, "cannot parse the request: "+err.Error(), http.StatusBadRequest)
			return
		}
		reply, number := s.choose(&request)
		reply(&Response{Request: request, dialect: d, writer: w, ctx: r.Context(), number: number, inputTokens: 100})
	}
}

// choose records the request, and returns its reply and its number.
func (s *Server) choose(request *Request) (Reply, int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	request.locate(s.scripts)
	s.requests = append(s.requests, *request)
	script := s.scripts[request.Marker]
	switch {
	case request.Aside() && s.aside != nil:
		return s.aside, len(s.requests)
	case request.asksForSummary():
		return Text("<summary>Scripted session " + request.Marker + "</summary>"), len(s.requests)
	case request.Aside():
		// A summary replaces the messages that it covers, so it has to carry their marker on.
		return Text("Scripted session " + request.Marker), len(s.requests)
	case len(script) == 0:
		return Text(DefaultText), len(s.requests)
	default:
		return script[min(len(request.ToolResults), len(script)-1)], len(s.requests)
	}
}
