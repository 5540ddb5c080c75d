package kube

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/receiver"
)

const (
	// clockSlack allows for times in whole seconds, and for a node's clock beside the API server's.
	clockSlack = 2 * time.Second
	// confirmWithin is how long after its grace period a kubelet has to confirm that a deleted pod has stopped.
	confirmWithin = 30 * time.Second
)

// The exit codes of a container that ended by a signal.
const (
	exitSIGKILL = 137
	exitSIGTERM = 143
)

// endingKey tells one ending of a pod from another.
type endingKey struct {
	// container names one start of the guest's container. It is empty before the first.
	container string
	reason    string
}

// ending is how one start of the guest's container ended, or why there was none.
type ending struct {
	receiver.Ending
	container string
	// revises means that it may replace an ending of the same container that has another reason.
	revises bool
}

func (e ending) key() endingKey {
	return endingKey{e.container, strings.TrimSpace(e.Reason + " " + e.ClassReason)}
}

// setStartFailure makes e say that the container did not start.
func (e *ending) setStartFailure(cause *catalog.Cause, at time.Time) {
	e.Ending = receiver.Ending{Reason: receiver.EndedExited, Class: cause.Class, ClassReason: cause.Reason, StartedAt: at, FinishedAt: at}
}

func (e ending) bySignal() bool {
	return e.ExitCode != nil && (*e.ExitCode == exitSIGKILL || *e.ExitCode == exitSIGTERM)
}

// endings returns what the pod's status says of its guest's container, oldest first.
func (t trackedPod) endings(now time.Time) (all []ending) {
	status := t.pod.guest
	if last := status.LastState.Terminated; last != nil && !last.isUnknown() {
		all = append(all, last.ending(""))
	}
	current, ok := t.currentEnding(now)
	// Between two starts, the status still has the id of the container that ended.
	if ok && (len(all) == 0 || current.container != all[0].container && status.State.Waiting == nil) {
		all = append(all, current)
	}
	return all
}

// untold returns the endings that the receiver has not been given.
func (t trackedPod) untold(now time.Time) []ending {
	all := t.endings(now)
	i := slices.IndexFunc(all, func(e ending) bool { return e.container == t.told.container })
	switch {
	case i < 0 || t.told.reason == "":
		return all
	case all[i].revises && all[i].key() != t.told:
		return all[i:]
	default:
		return all[i+1:]
	}
}

// currentEnding reports false while the guest's container runs, or is on its way to a start.
func (t trackedPod) currentEnding(now time.Time) (ending, bool) {
	p, state := t.pod, t.pod.guest.State
	byKubelet, byDeletion := p.kubeletReason(), t.deletionReason()
	if end := state.Terminated; end != nil && !end.isUnknown() {
		e := end.ending(p.guest.ContainerID)
		switch {
		case e.Reason != receiver.EndedExited:
		case byKubelet != "" && end.endedSince(p.stopBegan):
			// The kubelet may publish a container's end a moment before its reason.
			e.Reason, e.revises = byKubelet, true
		case byDeletion != "" && (end.endedSince(t.deletionBegan) || e.bySignal()):
			e.Reason = byDeletion
		}
		return e, true
	}

	e := ending{container: containerName(p.guest.ContainerID, time.Time{})}
	if state.Running != nil {
		e.container, e.StartedAt = containerName(p.guest.ContainerID, state.Running.StartedAt), state.Running.StartedAt
	}
	// Only a kubelet's word shows that the processes have ended.
	e.Unconfirmed = state.Terminated == nil
	switch problem := p.startProblem(); {
	case byKubelet != "":
		e.Reason, e.revises = byKubelet, true
	case p.disruption == "DeletionByPodGC", p.disruption == "DeletionByTaintManager" && state.Running != nil && (p.nodeSilent || t.isOverdue(now)):
		e.Reason = receiver.EndedNodeLost
	case byDeletion != "" && (t.isGone() || t.isOverdue(now) || p.phase == "Failed"):
		e.Reason = byDeletion
	case byDeletion != "":
		return ending{}, false
	case problem != nil:
		// This time comes before any run that the pod may yet have.
		e.setStartFailure(problem, p.CreationTimestamp.Time)
		e.revises = true
	case state.Terminated != nil, p.phase == "Failed":
		e.Reason = receiver.EndedExited
	default:
		return ending{}, false
	}
	return e, true
}

// isOverdue reports whether a deleted pod should have stopped by now.
func (t trackedPod) isOverdue(now time.Time) bool {
	return t.pod.DeletionTimestamp != nil && now.After(t.pod.DeletionTimestamp.Add(confirmWithin))
}

// kubeletReason returns why the pod was stopped without being deleted, or "".
func (p *pod) kubeletReason() string {
	switch {
	case p.reason == "DeadlineExceeded":
		return receiver.EndedDeadline
	case slices.Contains([]string{"NodeLost", "NodeShutdown", "Shutdown", "Terminated"}, p.reason):
		// The kubelet says Terminated when its node shuts down.
		return receiver.EndedNodeLost
	case p.reason == "Evicted", p.reason == "Preempting", p.disruption == "TerminationByKubelet":
		return receiver.EndedEvicted
	default:
		return ""
	}
}

// deletionReason returns why the pod is being deleted, or "" if it is not.
func (t trackedPod) deletionReason() string {
	switch {
	case !t.isLeaving():
		return ""
	case t.pod.disruption == "DeletionByPodGC":
		return receiver.EndedNodeLost
	case t.pod.disruption != "":
		// A drain, the scheduler or a taint.
		return receiver.EndedEvicted
	default:
		return receiver.EndedDeleted
	}
}

// startProblem returns why the guest's container has never started, or nil if it has or nothing is wrong.
func (p *pod) startProblem() *catalog.Cause {
	state := p.guest.State
	switch {
	case state.Running != nil, p.guest.LastState.Terminated != nil, p.guest.ContainerID != "":
		return nil
	case p.initProblem != nil:
		return p.initProblem
	case p.phase == "Failed" && p.reason != "":
		// The node has refused the pod, as with OutOfmemory.
		return &catalog.PodNoContainer
	default:
		return state.waitingProblem()
	}
}

// initProblem returns how an init container has failed, or nil if it has not.
func initProblem(c containerStatus) *catalog.Cause {
	end := c.State.Terminated
	if c.State.Waiting != nil {
		end = c.LastState.Terminated
	}
	if end != nil && end.ExitCode != 0 && !end.isUnknown() {
		return &catalog.PodInitFailed
	}
	return c.State.waitingProblem()
}

func (s containerState) waitingProblem() *catalog.Cause {
	if s.Waiting == nil {
		return nil
	}
	switch s.Waiting.Reason {
	case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed":
		return &catalog.PodNoImage
	case "CreateContainerConfigError", "CreateContainerError", "RunContainerError":
		return &catalog.PodNoContainer
	default:
		return nil
	}
}

// isUnknown reports whether the kubelet lost sight of the container, and made its exit code up.
func (t *termination) isUnknown() bool {
	return t.Reason == "ContainerStatusUnknown" || t.Reason == "Unknown"
}

// endedSince reports whether the container was still running at that time.
func (t *termination) endedSince(since time.Time) bool {
	return t.FinishedAt.IsZero() || !t.FinishedAt.Before(since.Add(-clockSlack))
}

// ending returns what the container's own status says. id is used if that has none.
func (t *termination) ending(id string) ending {
	e := ending{
		container: containerName(cmp.Or(t.ContainerID, id), t.StartedAt),
		Ending:    receiver.Ending{Reason: receiver.EndedExited, StartedAt: t.StartedAt, FinishedAt: t.FinishedAt},
	}
	e.Class, e.ClassReason = t.Message.class, t.Message.reason
	// A runtime may give -1, or on Windows any number.
	if t.ExitCode >= 0 && t.ExitCode <= 255 {
		e.ExitCode = &t.ExitCode
	}
	switch {
	case t.Reason == "OOMKilled" && t.ExitCode == exitSIGKILL:
		// The runtime also says OOMKilled of a container that outlived the kill of one of its processes.
		e.Reason = receiver.EndedOOMKilled
	case t.Reason == "StartError", t.Reason == "ContainerCannotRun":
		// The time of its start is the epoch.
		e.setStartFailure(&catalog.PodNoContainer, t.FinishedAt)
	}
	return e
}

// containerName names one start of a container. The count of restarts would not do, since the kubelet raises it for a container that it has lost.
func containerName(id string, started time.Time) string {
	const maxBytes = 64
	if id != "" || started.IsZero() {
		return id[max(0, len(id)-maxBytes):]
	}
	return started.UTC().Format(time.RFC3339)
}
