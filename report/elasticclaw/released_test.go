package elasticclaw_test

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report/elasticclaw"
	"github.com/clawguest/clawguest/report/elasticclaw/clawhub"
	"github.com/clawguest/clawguest/report/internal/testutil"
)

// testdata/v1.sql is never edited. When it was stored, c1 had been sent its continuation, c2's agent
// was restarting after a death in a turn, and c3 had been given up.
func TestTheLastReleasesTablesAreCarriedOn(t *testing.T) {
	inEmptyRig(t, func(r *rig) {
		dump, err := os.ReadFile("testdata/v1.sql")
		testutil.Must(r.t, err)
		_, err = r.db.Exec(string(dump))
		testutil.Must(r.t, err)
		r.claws["c3"] = &clawhub.Claw{}
		r.guest = &guest{Claw: r.claws["c1"], rig: r, id: "c1", incarnation: "one", seq: 6, agent: 2}
		r.other = &guest{Claw: r.claws["c2"], rig: r, id: "c2", incarnation: "one", seq: 5, agent: 1}
		for _, claw := range r.claws {
			claw.Update(func(c *elasticclaw.Claw) { c.Status, c.Connected = "connected", true })
		}
		time.Sleep(15 * time.Second)
		r.mount()
		r.pass(10 * time.Second)
		r.other.ready()
		r.pass(20 * time.Second)

		r.expect(clawhub.Notice)
		r.expect(clawhub.Prompt)
		r.other.expect(clawhub.Notice, "running again")
		r.other.expect(clawhub.Prompt, continuation)
		if reason := r.claws["c3"].StopReason(); reason != "" {
			r.t.Errorf("c3 is stopped again: %s", reason)
		}
		if status, body := r.call(http.MethodPost, "/c1/retry", clawhub.UserToken); status != http.StatusConflict || !strings.Contains(body, "retried already") {
			r.t.Errorf("a second retry gives %d %s", status, body)
		}
		if _, body := r.call(http.MethodGet, "/c3/incarnations", clawhub.UserToken); !strings.Contains(body, `"by":"adapter","reason":"agent unresponsive:`) {
			r.t.Errorf("the sandboxes of c3 are %s", body)
		}
		// The adapter still waits for the continuation to start a turn.
		r.pass(4 * time.Minute)
		r.expectStop("did not take up the request")
	})
}
