package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/sqlstore"
)

const (
	// keepGoneFor is how long the guest of a pod that has gone can still deliver.
	keepGoneFor = 2 * time.Minute
	// holdKillFor is how long a kill with no reason waits for one, so that an eviction is announced once.
	holdKillFor = 500 * time.Millisecond

	podWorkers, eventWorkers = 16, 2
)

// Guests is the part of a [receiver.Receiver] that the watcher uses.
type Guests interface {
	End(ctx context.Context, id string, ending receiver.Ending) (changed bool, err error)
	Status(ctx context.Context, id string) (report.Document, error)
}

// Watcher follows the selected pods of a cluster.
type Watcher struct {
	config Config
	client *Client
	log    *slog.Logger
	now    func() time.Time
	// guests is set by Run.
	guests Guests

	pods    *table
	reviews *reviews
	// changed has the pods to check, and events the Events to create.
	changed   workqueue.TypedRateLimitingInterface[podKey]
	events    workqueue.TypedRateLimitingInterface[event]
	eventRate *rate.Limiter
	informers []*informer
}

// New prepares a watcher that keeps its table in store. The caller must call [Watcher.Close].
func New(ctx context.Context, config Config, client *Client, store sqlstore.Store, log *slog.Logger) (*Watcher, error) {
	pods, err := openTable(ctx, store)
	if err != nil {
		return nil, err
	}
	w := &Watcher{
		config: config, client: client, log: log, now: time.Now, pods: pods, reviews: newReviews(),
		changed: newQueue[podKey](), events: newQueue[event](), eventRate: rate.NewLimiter(50, 100),
	}
	for _, s := range config.scopes() {
		w.informers = append(w.informers, w.newInformer(s))
	}
	return w, nil
}

func newQueue[T comparable]() workqueue.TypedRateLimitingInterface[T] {
	return workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[T](250*time.Millisecond, 15*time.Second))
}

// Close stops the queues. It may be called more than once.
func (w *Watcher) Close() error {
	w.changed.ShutDown()
	w.events.ShutDown()
	return nil
}

// Run watches until ctx ends. It keeps trying while the API server is away.
func (w *Watcher) Run(ctx context.Context, guests Guests) {
	w.guests = guests
	// client-go takes its logger from the context.
	ctx = logr.NewContextWithSlogLogger(ctx, w.log)
	var running sync.WaitGroup
	for _, inf := range w.informers {
		running.Go(func() { inf.RunWithContext(ctx) })
		running.Go(func() { w.findDeleted(ctx, inf) })
	}
	for range podWorkers {
		running.Go(func() { work(ctx, w.log, w.changed, w.check) })
	}
	for range eventWorkers {
		running.Go(func() { work(ctx, w.log, w.events, w.createEvent) })
	}
	running.Go(func() { w.keepSaving(ctx) })
	w.forgetUnwatched()

	<-ctx.Done()
	_ = w.Close()
	running.Wait()
	saving, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	// Without this save, the next hub would only repeat the last endings.
	_ = w.pods.save(saving)
}

// work calls do for each item of the queue, and again after a pause if that fails.
func work[T comparable](ctx context.Context, log *slog.Logger, queue workqueue.TypedRateLimitingInterface[T], do func(context.Context, T) error) {
	for {
		item, closed := queue.Get()
		if closed || ctx.Err() != nil {
			return
		}
		if err := do(ctx, item); err == nil {
			queue.Forget(item)
		} else {
			if queue.NumRequeues(item) == 0 && ctx.Err() == nil {
				log.Warn("the pod watcher will try again", "error", err)
			}
			queue.AddRateLimited(item)
		}
		queue.Done(item)
	}
}

func (w *Watcher) keepSaving(ctx context.Context) {
	// The pause makes one transaction of many changes.
	pace := rate.NewLimiter(4, 1)
	for failing := false; pace.Wait(ctx) == nil; {
		select {
		case <-ctx.Done():
			return
		case <-w.pods.changed:
		}
		err := w.pods.save(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			w.log.Warn("the pod watcher will try again", "error", err)
		}
		failing = err != nil
	}
}

// findDeleted waits for an informer's first list, and marks the stored pods that it lacks as gone.
func (w *Watcher) findDeleted(ctx context.Context, inf *informer) {
	if !cache.WaitForCacheSync(ctx.Done(), inf.HasSynced) {
		return
	}
	w.log.Info("watching pods", inf.logFields()...)
	for _, stored := range w.pods.all() {
		if !inf.covers(stored) {
			continue
		}
		w.pods.update(stored.podKey, func(t *trackedPod) {
			if t.pod == nil {
				t.goneAt = w.now()
				w.changed.Add(t.podKey)
			}
		})
	}
}

// forgetUnwatched drops the stored pods that the present settings leave out.
func (w *Watcher) forgetUnwatched() {
	for _, stored := range w.pods.all() {
		if !slices.ContainsFunc(w.informers, func(inf *informer) bool { return inf.covers(stored) }) {
			w.pods.update(stored.podKey, func(t *trackedPod) { t.goneAt = w.now() })
			w.pods.removeGone(stored.podKey)
		}
	}
}

// check gives the receiver a pod's new endings. It returns an error if it should be called again.
func (w *Watcher) check(ctx context.Context, key podKey) error {
	t, ok := w.pods.get(key)
	if !ok {
		return nil
	}
	if t.isGone() && t.deletionBegan.IsZero() {
		// A pod also leaves the watch when it loses its label.
		unselected, err := w.client.findPod(ctx, t.namespace, t.name, t.uid, "")
		if err != nil {
			return fmt.Errorf("cannot tell whether the pod %s/%s is gone: %w", t.namespace, t.name, err)
		}
		if unselected != nil {
			w.pods.removeGone(key)
			return nil
		}
	}
	endings, err := w.newEndings(ctx, t)
	if err != nil {
		return err
	}
	for _, e := range endings {
		if wait := w.holdFor(t, e); wait > 0 {
			w.changed.AddAfter(key, wait)
			return nil
		}
		if err := w.tell(ctx, t, e); err != nil {
			return fmt.Errorf("cannot record how the pod %s/%s ended: %w", t.namespace, t.name, err)
		}
	}
	if !t.eventsCaughtUp {
		if err := w.catchUpOnEvents(ctx, key); err != nil {
			return err
		}
	}

	now := w.now()
	switch {
	case t.isGone() && now.Sub(t.goneAt) >= keepGoneFor:
		w.pods.removeGone(key)
	case t.isGone():
		w.changed.AddAfter(key, keepGoneFor-now.Sub(t.goneAt))
	case t.isLeaving() && !t.isOverdue(now):
		w.changed.AddAfter(key, t.pod.DeletionTimestamp.Add(confirmWithin).Sub(now)+time.Millisecond)
	}
	return nil
}

// newEndings is [trackedPod.untold], also for a pod that was deleted while the hub was away.
func (w *Watcher) newEndings(ctx context.Context, t trackedPod) ([]ending, error) {
	if t.pod != nil {
		return t.untold(w.now()), nil
	}
	deleted := ending{container: "gone", Ending: receiver.Ending{Reason: receiver.EndedDeleted, Unconfirmed: true}}
	if t.told.reason == "" {
		return []ending{deleted}, nil
	}
	// Its container has ended before, and may or may not have started again.
	doc, err := w.guests.Status(ctx, t.guest)
	if errors.Is(err, receiver.ErrUnknownGuest) || doc.Terminal || t.told.container == deleted.container {
		return nil, nil
	}
	return []ending{deleted}, err
}

// holdFor returns how much longer an ending should wait for the kubelet to give its reason.
func (w *Watcher) holdFor(t trackedPod, e ending) time.Duration {
	if e.Reason != receiver.EndedExited || !e.bySignal() || t.pod.phase != "Running" || t.pod.guest.State.Terminated == nil {
		return 0
	}
	if t.heldSince.IsZero() {
		w.pods.update(t.podKey, func(t *trackedPod) { t.heldSince = w.now() })
		return holdKillFor
	}
	return holdKillFor - w.now().Sub(t.heldSince)
}

// tell completes an ending, and gives it to the receiver.
func (w *Watcher) tell(ctx context.Context, t trackedPod, e ending) error {
	// Before the container's first start, the pod may have one problem after another.
	e.Key, e.Create = string(t.uid)+"/"+cmp.Or(e.container, e.ClassReason), true
	if e.FinishedAt.IsZero() {
		e.FinishedAt = w.now()
	}
	// A later pod with the same name has the same guest id, and its runs are not this pod's.
	if next, ok := w.pods.newest(t.guest); ok && next.uid != t.uid && next.pod.CreationTimestamp.Time.Before(e.FinishedAt) {
		e.FinishedAt = next.pod.CreationTimestamp.Time
	}
	if t.pod != nil {
		e.Labels, e.MemoryLimit = t.pod.guestLabels(), t.pod.memoryLimit
		e.StartedAt = cmp.Or(e.StartedAt, t.pod.CreationTimestamp.Time)
	}
	if e.Reason == receiver.EndedDeleted && t.pod != nil && t.pod.job != "" {
		deadline, err := w.client.jobDeadline(ctx, t.namespace, t.pod.job)
		if err != nil {
			return err
		}
		if !deadline.IsZero() && cmp.Or(t.deletionBegan, t.goneAt).After(deadline.Add(-clockSlack)) {
			e.Reason = receiver.EndedDeadline
		}
	}

	_, err := w.guests.End(ctx, t.guest, e.Ending)
	switch {
	case errors.Is(err, receiver.ErrInvalid):
		w.log.Error("cannot record how a pod ended", "namespace", t.namespace, "pod", t.name, "error", err)
	case err != nil && !errors.Is(err, receiver.ErrUnknownGuest):
		return err
	}
	w.pods.update(t.podKey, func(t *trackedPod) { t.told, t.heldSince = e.key(), time.Time{} })
	return nil
}
