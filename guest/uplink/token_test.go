package uplink

import (
	"context"
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/clawguest/clawguest/internal/atomicfile"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/wire"
	"github.com/clawguest/clawguest/testenv"
)

func TestATokenFileAsPeopleSaveIt(t *testing.T) {
	target := Target{TokenFile: filepath.Join(t.TempDir(), "token")}
	for content, complaint := range map[string]string{
		"s3cret": "", "s3cret\n": "", "\ufeffs3cret\r\n": "", "\ts3cret \n\n": "",
		"": "is empty", "\ufeff\r\n": "is empty", "s3cret\ns3cret\n": "line break", "\xff\xfes\x003\x00": "UTF-16", strings.Repeat("s3cret", 3000): "16 KiB",
	} {
		testenv.Must(t, os.WriteFile(target.TokenFile, []byte(content), 0o600))
		token, err := target.ReadToken()
		if complaint == "" && token != "s3cret" || complaint != "" && (err == nil || !strings.Contains(err.Error(), complaint) || strings.Contains(err.Error(), "s3cret")) {
			t.Errorf("%.40q gives %q, %v", content, token, err)
		}
	}
	for path, complaint := range map[string]string{target.TokenFile + "-missing": "no such file", t.TempDir(): "not a regular file"} {
		err := Target{Address: "http://localhost", ID: "c1", TokenFile: path}.Validate()
		if err == nil || !strings.Contains(err.Error(), complaint) || !strings.Contains(err.Error(), "CLAWGUEST_HUB_TOKEN_FILE") {
			t.Errorf("%s gives %v", path, err)
		}
	}
	if err := (Target{Address: "http://hub.example.com", ID: "c1", TokenFile: target.TokenFile}).Validate(); err == nil || !strings.Contains(err.Error(), "in clear") {
		t.Errorf("a file's token that would travel in clear gives %v", err)
	}
}

func FuzzIDInToken(f *testing.F) {
	token := func(claims string) string {
		return "e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".c2ln"
	}
	for text, want := range map[string]string{
		token(`{"kubernetes.io": {"namespace": "team", "pod": {"name": "agent-0", "uid": "1"}}}`): "team.agent-0",
		token(`{"kubernetes.io": {"namespace": "team"}}`):                                         "",
		token(`{"sub": "someone"}`):                                                               "", token(`[`): "", "a.%.c": "", receiver.Token(secret, "c1"): "",
	} {
		if got := IDInToken(text); got != want {
			f.Errorf("%s gives %q, want %q", text, got, want)
		}
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if id := IDInToken(text); len(id) > wire.MaxNameBytes {
			t.Errorf("the id is %q", id)
		}
	})
}

// expiring is an authenticator whose tokens a test can end. A token that starts with "own" is for c1.
type expiring struct{ used, expired sync.Map }

func (e *expiring) authenticate(_ context.Context, token string) (receiver.Grant, error) {
	if _, expired := e.expired.Load(token); expired {
		return receiver.Grant{}, receiver.ErrUnauthorized
	}
	e.used.Store(token, true)
	if strings.HasPrefix(token, "own") {
		return receiver.Grant{ID: "c1"}, nil
	}
	return receiver.Grant{Prefix: "c"}, nil
}

func (g *guest) awaitWarning(code string, want bool) {
	g.t.Helper()
	testenv.Eventually(g.t, func() error {
		if g.warns(code) != want {
			return errors.New("the warning " + code + " has not changed")
		}
		return nil
	})
}

func TestARunFollowsItsTokenFile(t *testing.T) {
	var tokens expiring
	eachTransport(t, receiver.Options{Authenticators: []receiver.Authenticator{tokens.authenticate}}, func(t *testing.T, h *hub) {
		file := filepath.Join(t.TempDir(), "token")
		first, second, third := "own1"+h.address, "own2"+h.address, "own3"+h.address
		testenv.Must(t, atomicfile.Write(file, []byte(first), 0o600))
		var troubles atomic.Int32
		g := h.guest(func(o *Options) {
			o.Target.Token, o.Target.TokenFile, o.OnTrouble = "", file, func(error) { troubles.Add(1) }
		})
		g.run()
		h.awaitCopy(g)

		// A file that is being rewritten does not end the connection.
		testenv.Must(t, os.Remove(file))
		g.notice(1)
		h.awaitCopy(g)

		// The kubelet replaces a token some time before it expires.
		testenv.Must(t, atomicfile.Write(file, []byte(second), 0o600))
		testenv.Eventually(t, func() error {
			if _, used := tokens.used.Load(second); !used {
				return errors.New("the new token is not in use")
			}
			return nil
		})
		tokens.expired.Store(first, true)
		g.notice(1)
		h.awaitCopy(g)
		if reports, _ := g.journal.After(0, 0); troubles.Load() > 0 || slices.ContainsFunc(reports, func(r report.Report) bool { return r.Kind == report.KindWarning }) {
			t.Errorf("a new token caused trouble: %+v", reports)
		}

		tokens.expired.Store(second, true)
		g.awaitWarning("hub_token_refused", true)
		testenv.Must(t, atomicfile.Write(file, []byte(third), 0o600))
		g.awaitWarning("hub_token_refused", false)
		h.awaitCopy(g)
		if troubles.Load() != 1 {
			t.Errorf("the refusal was announced %d times", troubles.Load())
		}
	})
}

func withFleetToken(o *Options) { o.Target.Token = receiver.NewFleetToken(secret, "c", time.Time{}) }

var fleetHub = receiver.Options{OfflineAfter: time.Hour, Authenticators: []receiver.Authenticator{receiver.FleetAuthenticator(secret, "", nil)}}

func TestASecondSandboxWithTheFleetTokenWaitsForTheID(t *testing.T) {
	eachTransport(t, fleetHub, func(t *testing.T, h *hub) {
		first := h.guest(withFleetToken)
		first.run()
		h.awaitCopy(first)
		// Its own link outlasts any number of calls that others make under its id.
		own := openLink(t, first.Target())
		for range 20 {
			for _, l := range []link{own, openLink(t, first.Target())} {
				_, err := l.exchange(t.Context(), &wire.Delivery{Incarnation: "other"})
				testenv.Must(t, err)
			}
		}

		second := h.guest(withFleetToken, func(o *Options) { o.Delays.WarnAfter = time.Nanosecond })
		second.run()
		second.awaitWarning("hub_id_in_use", true)
		testenv.Must(t, first.flush())
		if !first.journal.Fork(first.journal.Incarnation()) {
			t.Fatal("the journal did not fork")
		}
		h.await(func(doc report.Document) bool { return doc.Incarnation == first.journal.Incarnation() })

		first.journal.Append(report.Report{Kind: report.KindRunEnded, Run: &report.Run{}})
		second.awaitWarning("hub_id_in_use", false)
		h.awaitCopy(second)
	})
}

// keyless is a journal as an earlier release sent it.
type keyless struct{ Source }

func (keyless) Key() string { return "" }

func TestAnIncarnationThatTheHubCannotTieToItsKeyIsLeft(t *testing.T) {
	eachTransport(t, fleetHub, func(t *testing.T, h *hub) {
		old := h.guest(func(o *Options) { o.Source = keyless{o.Source} })
		old.notice(1)
		testenv.Must(t, old.flush())
		before := old.journal.Incarnation()

		upgraded := h.guest(withFleetToken, func(o *Options) { o.Source = old.journal })
		old.notice(1)
		testenv.Must(t, upgraded.flush())
		h.awaitCopy(old)
		if old.journal.Incarnation() == before {
			t.Error("a fleet token wrote into a history that another token began")
		}
	})
}
