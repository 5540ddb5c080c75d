package kube

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// informer passes the pods of one scope to the watcher.
type informer struct {
	cache.Controller
	scope
	watcher *Watcher
	// failing means that the latest try to watch failed.
	failing atomic.Bool
}

func (w *Watcher) newInformer(s scope) *informer {
	inf, source := &informer{scope: s, watcher: w}, w.client.listWatch(s)
	start := source.WatchFuncWithContext
	source.WatchFuncWithContext = func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
		changes, err := start(ctx, options)
		// client-go logs nothing while it retries a refused connection.
		if wasFailing := inf.failing.Swap(err != nil); err != nil && !wasFailing && ctx.Err() == nil {
			w.log.Warn("cannot watch pods, and will keep trying", append(inf.logFields(), "error", err)...)
		}
		return changes, err
	}
	_, inf.Controller = cache.NewInformerWithOptions(cache.InformerOptions{ListerWatcher: source, ObjectType: &pod{}, Handler: inf})
	return inf
}

func (inf *informer) logFields() []any {
	return []any{"namespace", cmp.Or(inf.namespace, "(all)"), "selector", inf.selector}
}

// covers reports whether the informer would list that pod, given the right labels.
func (inf *informer) covers(p storedPod) bool {
	return (inf.namespace == "" || inf.namespace == p.namespace) && inf.guestID(p.namespace, p.name) == p.guest
}

// OnAdd implements [cache.ResourceEventHandler].
func (inf *informer) OnAdd(object any, _ bool) { inf.record(object.(*pod), time.Time{}) }

// OnUpdate implements [cache.ResourceEventHandler].
func (inf *informer) OnUpdate(before, after any) {
	inf.OnAdd(after, false)
	// A new list shows a pod that was replaced under the same name as a change.
	if before.(*pod).UID != after.(*pod).UID {
		inf.OnDelete(before)
	}
}

// OnDelete implements [cache.ResourceEventHandler].
func (inf *informer) OnDelete(object any) {
	if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = missed.Obj
	}
	if p, ok := object.(*pod); ok {
		inf.record(p, inf.watcher.now())
	}
}

func (inf *informer) record(p *pod, goneAt time.Time) {
	if key := (podKey{guest: inf.guestID(p.Namespace, p.Name), uid: p.UID}); key.guest != "" {
		inf.watcher.pods.put(key, p, goneAt)
		inf.watcher.changed.Add(key)
	}
}

// Metrics returns the watcher's metric, for an alert on a hub that has lost sight of the cluster.
func (w *Watcher) Metrics() prometheus.Collector {
	options := prometheus.GaugeOpts{Name: "clawguest_kubernetes_watching", Help: "1 while the hub watches every namespace that it should, else 0."}
	return prometheus.NewGaugeFunc(options, func() float64 {
		for _, inf := range w.informers {
			if !inf.HasSynced() || inf.failing.Load() {
				return 0
			}
		}
		return 1
	})
}
