package checkouts

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/clawguest/clawguest/testenv"
)

// Token is the password that a [Server] demands.
const Token = "git-server-token-0000"

// Server is git's own HTTP back end on loopback, behind a check of [Token].
type Server struct {
	// URL has no slash at its end. A repository is at URL/owner/name.git.
	URL string
	// Root is the folder that it serves.
	Root string

	intercept atomic.Pointer[Interceptor]
}

// Interceptor answers an authorised request, with or without the real back end.
type Interceptor func(w http.ResponseWriter, r *http.Request, backend http.Handler)

// Serve starts a server of the named repositories, each as [Healthy] makes it,
// and stops it when the test ends.
func Serve(t testing.TB, names ...string) *Server {
	t.Helper()
	s := &Server{Root: t.TempDir()}
	for _, name := range names {
		Healthy(t, filepath.Join(s.Root, name+".git"), name)
	}
	backend := &cgi.Handler{
		Path: testenv.Program(t, "git"), Args: []string{"http-backend"}, Stderr: io.Discard, Logger: log.New(io.Discard, "", 0),
		Env: append(Environ(s.Root), "GIT_PROJECT_ROOT="+s.Root, "GIT_HTTP_EXPORT_ALL=1"),
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != Token {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
		} else if intercept := s.intercept.Load(); intercept != nil {
			(*intercept)(w, r, backend)
		} else {
			backend.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Intercept puts intercept between the check of the token and the back end.
func (s *Server) Intercept(intercept Interceptor) { s.intercept.Store(&intercept) }

// CredentialHelper gives home a git config whose helper answers with token.
func CredentialHelper(t testing.TB, home, token string) {
	t.Helper()
	helper := fmt.Sprintf("!f() { echo username=x-access-token; echo password=%s; }; f", token)
	Shell(t, home, `git config -f .gitconfig credential.helper "$HELPER"`, "HELPER="+helper)
}
