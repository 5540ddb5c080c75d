// Package page serves the operator's web page. The files hold no data, and so need
// no token: the page asks for one, and reads everything from the API.
package page

import (
	"embed"
	"net/http"

	"github.com/clawguest/clawguest/report/operator"
)

//go:embed static
var files embed.FS

// contentSecurityPolicy limits the page to its own files and API. Trusted Types make
// the browser refuse strings as markup, so a guest's text cannot inject any.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Mount puts the page at / and its files under /static/. No other path gets HTML,
// which a guest with a wrong URL could mistake for a response.
func Mount(mux *http.ServeMux) {
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { serve(w, r, "index.html") })
	mux.HandleFunc("GET /static/{name}", func(w http.ResponseWriter, r *http.Request) { serve(w, r, r.PathValue("name")) })
}

func serve(w http.ResponseWriter, r *http.Request, name string) {
	w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
	w.Header().Set("Referrer-Policy", "no-referrer")
	operator.ServeFile(w, r, files, name)
}
