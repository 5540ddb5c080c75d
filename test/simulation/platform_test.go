package simulation_test

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver"
)

// This file is the platform, which knows when a container started and finished, and nothing of incarnations.

// killContainer ends a guest with no last word. The platform says so at once, or only when it next speaks.
func (w *world) killContainer(choice int) {
	r := w.pick(choice).run
	if r == nil {
		return
	}
	// The platform's times are whole seconds, and no container is quicker than that.
	w.wait(time.Second)
	w.killGuest(choice)
	r.ending = &receiver.Ending{
		Reason: receiver.EndedOOMKilled, Key: fmt.Sprint("container ", r.number),
		StartedAt: r.startedAt.Truncate(time.Second), FinishedAt: time.Now().Truncate(time.Second),
	}
	w.wait(time.Second)
	if choice%2 == 0 {
		w.tell(r.id, *r.ending)
	}
}

// tellEndings repeats every ending, as a watcher does when it starts. It may begin with the newest.
func (w *world) tellEndings(choice int) {
	runs := slices.Clone(w.runs)
	if choice%2 == 1 {
		slices.Reverse(runs)
	}
	for _, r := range runs {
		if r.ending != nil {
			w.tell(r.id, *r.ending)
		}
	}
}

// loseNode has the platform give up on a machine whose guest is well.
func (w *world) loseNode(choice int) {
	if r := w.active(choice); r != nil {
		w.faults[nodeLost] = true
		w.tell(r.id, receiver.Ending{Reason: receiver.EndedNodeLost, Unconfirmed: choice%2 == 0, StartedAt: r.startedAt, FinishedAt: time.Now()})
	}
}

// tell ignores errors, since every ending is told again at the end.
func (w *world) tell(id string, ending receiver.Ending) {
	var hub *receiver.Receiver
	w.locked(func() { hub = w.balance() })
	if hub != nil {
		_, _ = hub.End(context.Background(), id, ending)
	}
}

// checkEnding checks the hub's status of a folder's last run against what the platform has said. ended means that it is the platform's word.
func (w *world) checkEnding(got report.Document, r *run) (ended bool, err error) {
	ended = got.Failure != nil && got.Failure.Source == report.SourcePlatform
	// Where runs overlap, or have lost their first report, times cannot tell them apart.
	isPlain := !w.faults[damage] && !w.faults[secondFolder] && !w.faults[secondID] && !w.faults[hubRestored]
	switch {
	case r == nil:
	case ended && r.want != report.StatusOffline:
		err = fmt.Errorf("run %d is alive or has its own ending, and the hub says %s", r.number, got.Failure.Message)
	case !isPlain:
	case r.ending != nil && (!ended || !got.Terminal || got.Failure.Class != report.OOMKilled):
		err = fmt.Errorf("run %d was killed with its container, and the hub says %s %s", r.number, got.Status, classOf(got))
	case r.ending == nil && ended && (got.Failure.Class != report.Terminated || !w.faults[nodeLost]):
		err = fmt.Errorf("run %d has the ending of another", r.number)
	}
	return ended, err
}

// checkEndingsWereAnnouncedOnce knows an ending by its time. A crash of the hub may repeat a guest's last announcement.
func (w *world) checkEndingsWereAnnouncedOnce() error {
	if w.faults[damage] || w.faults[secondFolder] || w.faults[secondID] || w.faults[hubRestored] || w.faults[compaction] || w.faults[hubCrashed] {
		return nil
	}
	// The announcement of a past run's ending is followed by the present status, which is no repeat of an ending.
	counts, latest := map[int64]int{}, int64(0)
	var followsPast bool
	for _, doc := range w.announced {
		if f := doc.Failure; f != nil && f.Source == report.SourcePlatform && f.Class == report.OOMKilled {
			if at := f.At.Unix(); at != latest || !followsPast {
				counts[at]++
			}
			followsPast, latest = f.At.Unix() < latest, max(latest, f.At.Unix())
		}
	}
	for _, r := range w.runs {
		if r.ending != nil && counts[r.ending.FinishedAt.Unix()] != 1 {
			return fmt.Errorf("the ending of run %d was announced %d times", r.number, counts[r.ending.FinishedAt.Unix()])
		}
	}
	return nil
}
