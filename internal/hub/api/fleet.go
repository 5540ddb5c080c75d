package api

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver"
)

// fleetView is the page's list of guests. Its counts are of the whole fleet.
type fleetView struct {
	Total    int           `json:"total"`
	Trouble  int           `json:"trouble"`
	Statuses []statusCount `json:"statuses"`
	// Matched counts the guests that pass the filter. Guests holds the first of them.
	Matched int   `json:"matched"`
	Guests  []row `json:"guests"`
}

type statusCount struct {
	Status report.Status `json:"status"`
	Count  int           `json:"count"`
}

type row struct {
	ID       string          `json:"id"`
	Status   report.Status   `json:"status"`
	Failure  *report.Failure `json:"failure"`
	LastSeen time.Time       `json:"last_seen"`
	Warnings int             `json:"warnings"`
	Turn     *report.Turn    `json:"turn"`
	Memory   *report.Memory  `json:"memory,omitempty"`
}

// statusOrder orders the counts, and the guests with no failure.
var statusOrder = []report.Status{
	report.StatusOffline, report.StatusWorkspaceIncomplete, report.StatusBootstrapFailed, report.StatusModelTimeout,
	report.StatusDegraded, report.StatusStarting, report.StatusRunning, report.StatusIdle, report.StatusStopped,
}

func (a *API) viewFleet(w http.ResponseWriter, r *http.Request) error {
	limit, err := parseLimit(r)
	if err != nil {
		return err
	}
	words, show := strings.Fields(normalize(r.URL.Query().Get("q"))), r.URL.Query().Get("show")
	_, _, changed := a.Guests.Changes(0)
	return a.longPoll(w, r, changed, func() (any, error) { return a.buildFleetView(words, show, limit), nil })
}

func (a *API) buildFleetView(words []string, show string, limit int) fleetView {
	entries := a.index.current(a.Guests)
	view := fleetView{Total: len(entries), Statuses: []statusCount{}, Guests: []row{}}
	counts := map[report.Status]int{}
	for _, e := range entries {
		counts[e.status]++
		if e.failing {
			view.Trouble++
		}
		if !e.matches(words, show) {
			continue
		}
		if view.Matched++; view.Matched > limit {
			continue
		}
		// Heartbeats do not reach the index, so the rows shown are read from the receiver.
		if doc, ok := a.Guests.Guest(e.id); ok {
			view.Guests = append(view.Guests, row{doc.ID, doc.Status, doc.Failure, doc.LastSeen, len(doc.Warnings), doc.Turn, doc.Memory})
		}
	}
	for _, status := range statusOrder {
		if counts[status] > 0 {
			view.Statuses = append(view.Statuses, statusCount{status, counts[status]})
		}
	}
	return view
}

// entry holds a guest's sort and filter keys.
type entry struct {
	id      string
	status  report.Status
	failing bool
	// since is when the failure began.
	since time.Time
	text  string
}

func newEntry(doc report.Document) *entry {
	e := &entry{id: doc.ID, status: doc.Status, failing: doc.Failure != nil}
	words := []string{doc.ID, string(doc.Status)}
	if f := doc.Failure; f != nil {
		words = append(words, string(f.Class), f.Reason, f.Message)
		// A clock that runs ahead must not pin a guest to the top.
		if e.since = f.At; e.since.After(doc.LastSeen) || doc.Status == report.StatusOffline {
			e.since = doc.LastSeen
		}
	}
	e.text = normalize(strings.Join(words, " "))
	return e
}

// normalize prepares text for searching, so that "Model timeout" matches "model_timeout".
func normalize(text string) string { return strings.ReplaceAll(strings.ToLower(text), "_", " ") }

func (e *entry) matches(words []string, show string) bool {
	shown := show == "" || show == string(e.status) || show == "trouble" && e.failing
	return shown && !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(e.text, word) })
}

// failuresFirst sorts failing guests first, newest failure on top. Sorting by severity
// would bury a new failure under weeks of dead sandboxes.
func failuresFirst(a, b *entry) int {
	switch {
	case a.failing && b.failing:
		return cmp.Or(b.since.Compare(a.since), cmp.Compare(a.id, b.id))
	case a.failing:
		return -1
	case b.failing:
		return 1
	default:
		return cmp.Or(cmp.Compare(slices.Index(statusOrder, a.status), slices.Index(statusOrder, b.status)), cmp.Compare(a.id, b.id))
	}
}

// fleetIndex caches the sorted guests. Without it each request would compute every
// guest's status, under the receiver's lock that deliveries need.
type fleetIndex struct {
	mu      sync.Mutex
	version uint64
	byID    map[string]*entry
	sorted  []*entry
}

// current returns every guest in order. The caller must not modify the result.
func (x *fleetIndex) current(guests *receiver.Receiver) []*entry {
	x.mu.Lock()
	defer x.mu.Unlock()
	changed, version, _ := guests.Changes(x.version)
	// An expired guest is missing from all, but does not change the version.
	all, _, _ := guests.Changes(0)
	if version == x.version && len(all) == len(x.sorted) {
		return x.sorted
	}
	byID := make(map[string]*entry, len(all))
	for _, id := range all {
		if _, isChanged := slices.BinarySearch(changed, id); !isChanged && x.byID[id] != nil {
			byID[id] = x.byID[id]
		} else if doc, ok := guests.Guest(id); ok {
			byID[id] = newEntry(doc)
		}
	}
	x.version, x.byID, x.sorted = version, byID, slices.SortedFunc(maps.Values(byID), failuresFirst)
	return x.sorted
}
