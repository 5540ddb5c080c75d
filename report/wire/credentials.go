package wire

import (
	"net/http"
	"net/url"
	"strings"
)

// IDParameter is the query parameter that holds the guest's id over HTTP, where a proxy may drop [IDHeader].
const IDParameter = "id"

// Headers returns the HTTP headers, or the gRPC metadata, by which a guest says who it is.
func Headers(id, token string) map[string]string {
	headers := map[string]string{IDHeader: url.PathEscape(id)}
	if token != "" {
		headers["authorization"] = "Bearer " + token
	}
	return headers
}

// Credentials reads back what [Headers] returns. With no bearer token it takes
// X-Claw-Token, as ElasticClaw's own routes do. What is missing or garbled is empty.
func Credentials(header func(name string) string) (id, token string) {
	id, _ = url.PathUnescape(header(IDHeader))
	if scheme, token, _ := strings.Cut(header("authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return id, strings.TrimSpace(token)
	}
	return id, header("x-claw-token")
}

// RequestCredentials is [Credentials] for an HTTP request, whose id may be in [IDParameter] instead.
func RequestCredentials(request *http.Request) (id, token string) {
	id, token = Credentials(request.Header.Get)
	if id == "" {
		id = request.URL.Query().Get(IDParameter)
	}
	return id, token
}
