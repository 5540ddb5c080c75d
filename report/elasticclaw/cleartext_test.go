package elasticclaw_test

import (
	"database/sql"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/report/elasticclaw"
	"github.com/clawguest/clawguest/report/elasticclaw/clawhub"
	"github.com/clawguest/clawguest/report/internal/testutil"
)

func TestGuestsSendTheirTokensInClearOnlyIfThatIsAllowed(t *testing.T) {
	db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "hub.db")+"?_pragma=busy_timeout(60000)")
	testutil.Must(t, err)
	defer db.Close()
	for _, c := range []struct {
		url            string
		allow, refused bool
	}{
		{url: "http://hub.example.com", refused: true},
		{url: "http://localhost.example.com", refused: true},
		{url: "http://hub.example.com", allow: true},
		{url: "http://127.0.0.1:8080"},
		{url: "https://hub.example.com"},
	} {
		adapter, err := elasticclaw.Mount(t.Context(), http.NewServeMux(), elasticclaw.Options{
			DB: db, HubURL: c.url, AllowCleartext: c.allow, Secret: "secret", Auth: clawhub.Auth, Claws: clawhub.Hub{},
		})
		if c.refused {
			if err == nil || !strings.Contains(err.Error(), "AllowCleartext") {
				t.Errorf("%s gives %v", c.url, err)
			}
			continue
		}
		testutil.Must(t, err)
		if script := adapter.Commands("c1").Gate(); strings.Contains(script, "CLAWGUEST_HUB_ALLOW_CLEARTEXT") != c.allow {
			t.Errorf("with %+v the script is %s", c, script)
		}
		testutil.Must(t, adapter.Close())
	}
}
