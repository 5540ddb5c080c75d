package kube

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"github.com/clawguest/clawguest/report/sqlstore"
)

// podsSchema suits both SQLite and PostgreSQL.
const podsSchema = `
CREATE TABLE kubernetes_pods (
	guest     TEXT NOT NULL,
	uid       TEXT NOT NULL,
	namespace TEXT NOT NULL,
	name      TEXT NOT NULL,
	container TEXT NOT NULL,
	reason    TEXT NOT NULL,
	PRIMARY KEY (guest, uid)
);`

// podKey names a pod together with its guest. A StatefulSet gives the same guest id to one pod after another.
type podKey struct {
	guest string
	uid   types.UID
}

// storedPod is what outlives the hub. It shows which pods were deleted while the hub was away.
type storedPod struct {
	podKey
	namespace, name string
	// told is the latest ending that the receiver has been given.
	told endingKey
}

// trackedPod is all that the watcher knows of a pod.
type trackedPod struct {
	storedPod
	// pod is the latest version. It is nil for one that is only known from the database.
	pod *pod
	// deletionBegan comes from the first version that had it, since the API server moves that time when it completes the deletion.
	deletionBegan time.Time
	// goneAt is when the pod left the watch, or zero.
	goneAt time.Time
	// heldSince is when the watcher began to wait for the reason of a kill.
	heldSince time.Time

	// recentEvents has the names of the latest Events that were queued.
	recentEvents    []string
	eventsCaughtUp  bool
	events, reviews *rate.Limiter
}

func (t trackedPod) isGone() bool { return !t.goneAt.IsZero() }

func (t trackedPod) isLeaving() bool { return t.isGone() || !t.deletionBegan.IsZero() }

// table has the selected pods, and those that have just gone. It is safe for concurrent use.
type table struct {
	store sqlstore.Store
	// changed holds a value while there is something to save.
	changed chan struct{}

	mu sync.Mutex
	// byGuest seldom has more than one pod for a guest.
	byGuest map[string][]*trackedPod
	unsaved map[podKey]bool
}

func newTable(store sqlstore.Store) *table {
	return &table{store: store, changed: make(chan struct{}, 1), byGuest: map[string][]*trackedPod{}, unsaved: map[podKey]bool{}}
}

// openTable reads the pods that were there when a hub last watched. It must come before the first
// list, because another replica may then store a pod that is newer than that list.
func openTable(ctx context.Context, store sqlstore.Store) (*table, error) {
	err := store.Migrate(ctx, sqlstore.VersionTable("kubernetes_schema"), sqlstore.Step{From: 0, To: 1, SQL: podsSchema})
	if err != nil {
		return nil, fmt.Errorf("cannot prepare the table of pods: %w", err)
	}
	tab := newTable(store)
	var s storedPod
	query := sqlstore.SQL(`SELECT guest, uid, namespace, name, container, reason FROM kubernetes_pods`)
	err = store.Query(ctx, query, []any{&s.guest, &s.uid, &s.namespace, &s.name, &s.told.container, &s.told.reason}, func() error {
		tab.add(s)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read the table of pods: %w", err)
	}
	return tab, nil
}

// add, find and markUnsaved need tab.mu.
func (tab *table) add(s storedPod) *trackedPod {
	// The limits keep one guest from flooding the API server.
	t := &trackedPod{storedPod: s, events: rate.NewLimiter(rate.Every(time.Minute), 25), reviews: rate.NewLimiter(1, 5)}
	tab.byGuest[s.guest] = append(tab.byGuest[s.guest], t)
	return t
}

func (tab *table) find(key podKey) *trackedPod {
	for _, t := range tab.byGuest[key.guest] {
		if t.uid == key.uid {
			return t
		}
	}
	return nil
}

func (tab *table) markUnsaved(key podKey) {
	tab.unsaved[key] = true
	select {
	case tab.changed <- struct{}{}:
	default:
	}
}

// put records a version of a pod. goneAt is zero unless it is the last.
func (tab *table) put(key podKey, p *pod, goneAt time.Time) {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	t := tab.find(key)
	if t == nil {
		t = tab.add(storedPod{podKey: key, namespace: p.Namespace, name: p.Name})
		tab.markUnsaved(key)
	}
	t.pod, t.goneAt = p, goneAt
	if t.deletionBegan.IsZero() {
		t.deletionBegan = p.deletionBegan()
	}
}

// update changes a pod, unless it has been removed.
func (tab *table) update(key podKey, change func(*trackedPod)) {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	if t := tab.find(key); t != nil {
		before := t.storedPod
		change(t)
		if t.storedPod != before {
			tab.markUnsaved(key)
		}
	}
}

// removeGone removes a pod, unless it has come back into the watch.
func (tab *table) removeGone(key podKey) {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	tab.byGuest[key.guest] = slices.DeleteFunc(tab.byGuest[key.guest], func(t *trackedPod) bool { return t.uid == key.uid && t.isGone() })
	if len(tab.byGuest[key.guest]) == 0 {
		delete(tab.byGuest, key.guest)
	}
	tab.markUnsaved(key)
}

func (tab *table) get(key podKey) (trackedPod, bool) {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	if t := tab.find(key); t != nil {
		return *t, true
	}
	return trackedPod{}, false
}

// newest returns the pod that a guest id was given to last.
func (tab *table) newest(guest string) (newest trackedPod, ok bool) {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	for _, t := range tab.byGuest[guest] {
		if t.pod != nil && (!ok || !t.pod.CreationTimestamp.Before(&newest.pod.CreationTimestamp)) {
			newest, ok = *t, true
		}
	}
	return newest, ok
}

func (tab *table) all() (pods []storedPod) {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	for _, ofGuest := range tab.byGuest {
		for _, t := range ofGuest {
			pods = append(pods, t.storedPod)
		}
	}
	return pods
}

// admitEvent reports whether the Event is new, and within the pod's limit.
func (tab *table) admitEvent(key podKey, name string) (admitted bool) {
	const remembered = 32
	tab.update(key, func(t *trackedPod) {
		admitted = !slices.Contains(t.recentEvents, name) && t.events.Allow()
		if admitted {
			t.recentEvents = append(t.recentEvents[max(0, len(t.recentEvents)-remembered):], name)
		}
	})
	return admitted
}

// save writes what has changed in one transaction. Calls must not overlap.
func (tab *table) save(ctx context.Context) error {
	tab.mu.Lock()
	// With the keys in order, two replicas' transactions cannot wait for each other.
	keys := slices.SortedFunc(maps.Keys(tab.unsaved), func(a, b podKey) int { return cmp.Or(cmp.Compare(a.guest, b.guest), cmp.Compare(a.uid, b.uid)) })
	statements := make([]sqlstore.Statement, len(keys))
	for i, key := range keys {
		statements[i] = sqlstore.SQL(`DELETE FROM kubernetes_pods WHERE guest = $1 AND uid = $2`, key.guest, string(key.uid))
		if t := tab.find(key); t != nil {
			statements[i] = sqlstore.SQL(`INSERT INTO kubernetes_pods VALUES ($1, $2, $3, $4, $5, $6)
				ON CONFLICT (guest, uid) DO UPDATE SET container = $5, reason = $6`, t.guest, string(t.uid), t.namespace, t.name, t.told.container, t.told.reason)
		}
	}
	tab.unsaved = map[podKey]bool{}
	tab.mu.Unlock()
	if len(keys) == 0 {
		return nil
	}

	if _, err := sqlstore.Run(ctx, tab.store, statements...); err != nil {
		tab.mu.Lock()
		defer tab.mu.Unlock()
		for _, key := range keys {
			tab.markUnsaved(key)
		}
		return fmt.Errorf("cannot save the table of pods: %w", err)
	}
	return nil
}
