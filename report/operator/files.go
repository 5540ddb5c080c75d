package operator

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"time"
)

// SharedFiles are the scripts and styles that the hub's page and the adapter's panel both use.
//
//go:embed static
var SharedFiles embed.FS

// contentTypes maps extensions to media types. The mime package would depend on the
// machine's mime.types.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// ServeFile answers with a file from the folder static of own, or else of [SharedFiles].
func ServeFile(w http.ResponseWriter, r *http.Request, own embed.FS, name string) {
	content, err := own.ReadFile("static/" + name)
	if err != nil {
		content, err = SharedFiles.ReadFile("static/" + name)
	}
	if err != nil {
		http.NotFound(w, r)
		return
	}
	header := w.Header()
	header.Set("Content-Type", contentTypes[path.Ext(name)])
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
