package kube

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/wire"
)

// eventLife is the age after which a failure gets no Event. The API server keeps an Event for an hour
// by default, so a younger failure's is still there to refuse a repeat.
const eventLife = 45 * time.Minute

// awaitCauseFor is how long the Event of a vague failure waits for the pod's status to give the cause.
const awaitCauseFor = 5 * time.Second

// event is a Kubernetes Event that is waiting to be created.
type event struct {
	// name is the same in every replica and after a restart, so the API server creates the Event once.
	name           string
	namespace, pod string
	uid            types.UID
	class          report.Class
	message        string
	at             time.Time
	// unlessExplained is the guest's id if the failure is vague. The Event is dropped if that guest no longer has the failure.
	unlessExplained string
}

// Observe queues an Event for each new failure of a guest that has a pod. It does not block.
func (w *Watcher) Observe(doc report.Document) {
	t, ok := w.pods.newest(wire.SandboxID(doc.ID))
	if !ok || t.pod == nil {
		return
	}
	for _, failure := range failuresOf(doc) {
		e, known := eventFor(t.pod, failure)
		// An earlier pod of the same name had the same guest id.
		ofEarlierPod := e.at.Before(t.pod.CreationTimestamp.Add(-clockSlack))
		if !known || ofEarlierPod || w.now().Sub(e.at) > eventLife || !w.pods.admitEvent(t.podKey, e.name) {
			continue
		}
		if failure.Source != report.SourcePlatform && (failure.Class == report.Vanished || failure.Class == report.Terminated) {
			e.unlessExplained = doc.ID
			w.events.AddAfter(e, awaitCauseFor)
		} else {
			w.events.Add(e)
		}
	}
}

func failuresOf(doc report.Document) []report.Failure {
	if doc.LastFailure == nil {
		return doc.Conditions
	}
	return append(slices.Clone(doc.Conditions), *doc.LastFailure)
}

// eventFor words a failure with nothing of the guest's own text. It reports false for a class that this release does not know.
func eventFor(p *pod, failure report.Failure) (event, bool) {
	cause, known := catalog.Public(failure)
	hash := sha256.Sum256(fmt.Append(nil, p.UID, "/", failure.Class, "/", cause.Reason, "/", failure.At.UnixMilli()))
	title := string(cause.Class)
	if cause.Reason != "" {
		title += " (" + cause.Reason + ")"
	}
	return event{
		name: fmt.Sprintf("clawguest-%x", hash[:12]), namespace: p.Namespace, pod: p.Name, uid: p.UID,
		class: cause.Class, message: title + ": " + cause.Sentence + ". " + cause.Remedy, at: failure.At,
	}, known
}

// eventReason writes a class as Kubernetes writes reasons, such as ModelAuth or OOMKilled.
func eventReason(class report.Class) (reason string) {
	for word := range strings.FieldsSeq(strings.NewReplacer("_", " ", "oom", "OOM").Replace(string(class))) {
		reason += strings.ToUpper(word[:1]) + word[1:]
	}
	return reason
}

// createEvent returns an error if it should be called again.
func (w *Watcher) createEvent(ctx context.Context, e event) error {
	if e.unlessExplained != "" {
		doc, err := w.guests.Status(ctx, e.unlessExplained)
		isSame := func(f report.Failure) bool {
			return f.Class == e.class && f.Source != report.SourcePlatform && f.At.Equal(e.at)
		}
		if err == nil && !slices.ContainsFunc(failuresOf(doc), isSame) {
			return nil
		}
	}
	if err := w.eventRate.Wait(ctx); err != nil {
		return err
	}
	at := e.at.UTC().Format(time.RFC3339)
	err := w.client.create(ctx, "/api/v1/namespaces/"+e.namespace+"/events", map[string]any{
		"metadata":       map[string]any{"name": e.name},
		"involvedObject": map[string]any{"apiVersion": "v1", "kind": "Pod", "namespace": e.namespace, "name": e.pod, "uid": e.uid},
		"source":         map[string]any{"component": "clawguest"},
		"type":           "Warning", "reason": eventReason(e.class), "message": e.message,
		"count": 1, "firstTimestamp": at, "lastTimestamp": at,
	}, nil)
	switch {
	case err == nil, apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err):
		return nil
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), w.now().Sub(e.at) > eventLife:
		w.log.Warn("giving up on an Event", "namespace", e.namespace, "pod", e.pod, "error", err)
		return nil
	default:
		return fmt.Errorf("cannot create an Event for the pod %s/%s: %w", e.namespace, e.pod, err)
	}
}

// catchUpOnEvents queues the Events of a pod that the watcher has just met. Its guest
// may have failed before that, or the hub may have stopped before it had made them.
func (w *Watcher) catchUpOnEvents(ctx context.Context, key podKey) error {
	doc, err := w.guests.Status(ctx, key.guest)
	if err != nil && !errors.Is(err, receiver.ErrUnknownGuest) {
		return fmt.Errorf("cannot read the status of %s: %w", key.guest, err)
	}
	w.Observe(doc)
	w.pods.update(key, func(t *trackedPod) { t.eventsCaughtUp = true })
	return nil
}
