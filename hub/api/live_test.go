package api_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver"
)

func TestTheFleetsViewHasItsHistoryOfTheSameMoment(t *testing.T) {
	type answer struct {
		View struct {
			Total   int
			History *receiver.Trend
		}
	}
	f := newFixture(t)
	f.deliver("c1", "one", started, ready, failure(report.DiskFull, 2*time.Hour), failure(report.ModelTimeout, 0))
	equal(t, "the history without a span", get[answer](f, "/v1/fleet").View.History, nil)
	equal(t, "the failures in an hour", get[answer](f, "/v1/fleet?span=1h").View.History.Total, 1)
	equal(t, "the failures in a week", get[answer](f, "/v1/fleet?span=168h").View.History.Total, 2)
	f.expect("DELETE /v1/guests/c1", "", http.StatusOK, "")
	view := get[answer](f, "/v1/fleet?span=168h").View
	equal(t, "the guests and the failures after Forget", []int{view.Total, view.History.Total}, []int{0, 0})
	f.expect("GET /v1/fleet?span=week", "", http.StatusBadRequest, "such as 12h")
}
