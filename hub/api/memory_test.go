package api_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
)

// largeChecks is a report of about 60 KB. Reports with different names add up in a status.
func largeChecks(name int) report.Report {
	r := report.Report{Kind: report.KindChecks}
	for i := range 30 {
		r.Checks = append(r.Checks, report.Check{Name: fmt.Sprint(name, "-", i), Result: "pass", Message: strings.Repeat("x ", 1000)})
	}
	return r
}

// largeFleet gives the fixture guests whose statuses have about 430 KB each.
func largeFleet(f *fixture, size int) (ids []string) {
	for i := range size {
		ids = append(ids, fmt.Sprintf("c%02d", i))
		f.deliver(ids[i], "one", started, ready, largeChecks(0), largeChecks(1), largeChecks(2), largeChecks(3), largeChecks(4), largeChecks(5), largeChecks(6))
	}
	return ids
}

// stuckReader is a client that reads nothing of its answer.
type stuckReader struct {
	*httptest.ResponseRecorder
	writing chan<- struct{}
	cutOff  chan struct{}
	cut     func()
}

func (s stuckReader) Write([]byte) (int, error) {
	s.writing <- struct{}{}
	<-s.cutOff
	return 0, os.ErrDeadlineExceeded
}

func (s stuckReader) SetWriteDeadline(time.Time) error {
	s.cut()
	return nil
}

func TestLargeStatusesComeInPagesAndStuckReadersGiveWay(t *testing.T) {
	f := newFixture(t)
	all := largeFleet(f, 12)
	var listed []string
	pages := 0
	for cursor := ""; pages == 0 || cursor != ""; pages++ {
		page := get[struct {
			Guests []report.Document
			Next   string
		}](f, "/v1/guests?cursor="+cursor)
		listed, cursor = append(listed, ids(page.Guests)...), page.Next
	}
	equal(t, "the guests", listed, all)
	equal(t, "the pages", pages, 2)
	equal(t, "the rows of the fleet's view", len(get[fleet](f, "/v1/fleet").View.Rows), len(all))

	// Five unread pages leave no room for a sixth.
	var readers sync.WaitGroup
	defer readers.Wait()
	writing, first := make(chan struct{}), make(chan struct{})
	for i := range 5 {
		cutOff := map[bool]chan struct{}{true: first, false: make(chan struct{})}[i == 0]
		reader := stuckReader{httptest.NewRecorder(), writing, cutOff, sync.OnceFunc(func() { close(cutOff) })}
		defer reader.cut()
		request := httptest.NewRequest(http.MethodGet, "/v1/guests", nil)
		request.Header.Set("Authorization", "Bearer "+token)
		readers.Go(func() { f.mux.ServeHTTP(reader, request) })
		<-writing
	}
	f.expect("GET /v1/guests/c00", "", http.StatusOK, `"id":"c00"`)
	testenv.Eventually(t, func() error {
		if got := f.call("GET /v1/fleet", ""); got.Code != http.StatusOK {
			return fmt.Errorf("the fleet's view gives %d %s", got.Code, got.Body)
		}
		return nil
	})
	select {
	case <-first:
	default:
		t.Error("a sixth answer was made while five were held in memory")
	}
}

func TestATimelineOfLargeReportsEndsEarly(t *testing.T) {
	f := newFixture(t)
	f.deliver("c1", "one", append([]report.Report{started, ready}, slices.Repeat([]report.Report{largeChecks(0)}, 50)...)...)
	view := get[struct {
		View struct {
			Timeline []report.Report
			More     bool
		}
	}](f, "/v1/guests/c1/view").View
	if n := len(view.Timeline); n < 30 || n > 40 || !view.More || view.Timeline[0].Seq != 52 {
		t.Errorf("the timeline has %d reports, and more is %t", n, view.More)
	}
	equal(t, "the reports", strings.Count(f.call("GET /v1/guests/c1/reports", "").Body.String(), "\n"), 52)
}
