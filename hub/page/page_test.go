package page

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/report/operator"
	"github.com/clawguest/clawguest/testenv"
)

func get(path, etag string) *httptest.ResponseRecorder {
	mux, request, response := http.NewServeMux(), httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	Mount(mux)
	request.Header.Set("If-None-Match", etag)
	mux.ServeHTTP(response, request)
	return response
}

func TestEveryFileIsServedWithItsTypeAndThePolicy(t *testing.T) {
	entries, err := files.ReadDir("static")
	testenv.Must(t, err)
	shared, err := operator.SharedFiles.ReadDir("static")
	testenv.Must(t, err)
	paths := []string{"/"}
	for _, entry := range append(entries, shared...) {
		paths = append(paths, "/static/"+entry.Name())
	}
	reference := regexp.MustCompile(`(?:from "\./|="static/)([^"]+)"`)
	for _, path := range paths {
		response := get(path, "")
		header := response.Header()
		if response.Code != http.StatusOK || header.Get("Content-Type") == "" || header.Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("%s gives %d with %v", path, response.Code, header)
		}
		if policy := header.Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %q", path, policy)
		}
		for _, match := range reference.FindAllStringSubmatch(response.Body.String(), -1) {
			if get("/static/"+match[1], "").Code != http.StatusOK {
				t.Errorf("%s refers to %s, which is not served", path, match[1])
			}
		}
	}
}

func TestAFileIsRevalidatedByItsContent(t *testing.T) {
	etag := get("/static/app.js", "").Header().Get("ETag")
	if same, other := get("/static/app.js", etag).Code, get("/static/api.js", etag).Code; same != http.StatusNotModified || other != http.StatusOK {
		t.Errorf("the file's own ETag gives %d, and another's gives %d", same, other)
	}
}

func TestNoOtherPathGetsThePage(t *testing.T) {
	for _, path := range []string{"/v2/uplink", "/index.html", "/static/", "/static/absent.js", "/static/..%2Fpage.go"} {
		if response := get(path, ""); response.Code != http.StatusNotFound || strings.Contains(response.Header().Get("Content-Type"), "html") {
			t.Errorf("%s gives %d with %v", path, response.Code, response.Header())
		}
	}
}
