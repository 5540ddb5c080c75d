package kube

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// containerAnnotation names the container that holds the guest, where that cannot be told from the pod's spec.
const containerAnnotation = "clawguest/container"

// pod is what the watcher keeps of a Kubernetes pod. It is decoded straight from the API's JSON, so no
// whole pod is ever held, and the hub is spared the large package of Kubernetes' own types.
// A pod is not modified once it has been decoded.
type pod struct {
	metav1.TypeMeta
	// ObjectMeta has only the names, the version, and the times of creation and deletion.
	metav1.ObjectMeta

	node, workload string
	// job is the name of the Job that owns the pod, if one does.
	job string

	phase, reason string
	// disruption is the reason of the condition DisruptionTarget, which says who is removing the pod.
	disruption string
	// nodeSilent means that the node controller, which only acts when a kubelet is silent, has marked the pod as not ready.
	nodeSilent bool
	// stopBegan is the earliest time at which the kubelet can have begun to stop a pod that has finished.
	stopBegan time.Time

	// guest is the status of the container that holds the guest.
	guest containerStatus
	// memoryLimit is that container's, in bytes, or 0.
	memoryLimit int64
	// initProblem is how an init container keeps the guest from starting, or nil.
	initProblem *catalog.Cause
}

type containerStatus struct {
	Name, ContainerID string
	State, LastState  containerState
}

type containerState struct {
	Waiting    *struct{ Reason string }
	Running    *struct{ StartedAt time.Time }
	Terminated *termination
}

type termination struct {
	Reason, ContainerID   string
	Message               terminationMessage
	ExitCode              int
	StartedAt, FinishedAt time.Time
}

// terminationMessage is the agent's to write, so only a class and a reason from our own catalog are kept.
type terminationMessage struct {
	class  report.Class
	reason string
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (m *terminationMessage) UnmarshalText(text []byte) error {
	m.class, m.reason, _ = catalog.ParseTermination(string(text))
	return nil
}

// podJSON has the fields of the API's pod that are read.
type podJSON struct {
	Metadata struct {
		Name, Namespace, ResourceVersion string
		UID                              types.UID
		CreationTimestamp                metav1.Time
		DeletionTimestamp                *metav1.Time
		DeletionGracePeriodSeconds       *int64
		Labels, Annotations              map[string]string
		OwnerReferences                  []metav1.OwnerReference
	}
	Spec struct {
		NodeName                      string
		TerminationGracePeriodSeconds int64
		ReadinessGates                []struct{}
		InitContainers, Containers    []containerJSON
	}
	Status struct {
		Phase, Reason                            string
		Conditions                               []conditionJSON
		InitContainerStatuses, ContainerStatuses []containerStatus
	}
}

type containerJSON struct {
	Name          string
	Command, Args []string
	Env           []struct{ Name string }
	Resources     struct {
		Limits struct{ Memory resource.Quantity }
	}
}

type conditionJSON struct{ Type, Status, Reason string }

// UnmarshalJSON implements [json.Unmarshaler].
func (p *pod) UnmarshalJSON(data []byte) error {
	var whole podJSON
	if err := json.Unmarshal(data, &whole); err != nil {
		return err
	}
	meta, status := whole.Metadata, whole.Status
	*p = pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: meta.Name, Namespace: meta.Namespace, UID: meta.UID, ResourceVersion: meta.ResourceVersion,
			CreationTimestamp: meta.CreationTimestamp, DeletionTimestamp: meta.DeletionTimestamp, DeletionGracePeriodSeconds: meta.DeletionGracePeriodSeconds,
		},
		node: whole.Spec.NodeName, phase: status.Phase, reason: status.Reason,
	}
	p.workload, p.job = whole.owner()
	if c := whole.condition("DisruptionTarget"); c.Status == "True" {
		p.disruption = c.Reason
	}
	// The kubelet sets both conditions together, unless the pod has readiness gates.
	ready := whole.condition("Ready").Status
	p.nodeSilent = ready != "" && ready != "True" && whole.condition("ContainersReady").Status != "False" && len(whole.Spec.ReadinessGates) == 0

	guest, grace := whole.guestContainer(), time.Duration(whole.Spec.TerminationGracePeriodSeconds)*time.Second
	p.memoryLimit = guest.Resources.Limits.Memory.Value()
	for _, c := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		if c.Name == guest.Name {
			p.guest = c
		}
		if t := c.State.Terminated; t != nil && t.FinishedAt.Add(-grace).After(p.stopBegan) {
			p.stopBegan = t.FinishedAt.Add(-grace)
		}
	}
	for _, c := range status.InitContainerStatuses {
		p.initProblem = cmp.Or(p.initProblem, initProblem(c))
	}
	return nil
}

func (p *podJSON) condition(kind string) conditionJSON {
	for _, c := range p.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return conditionJSON{}
}

// owner returns the name of the pod's workload, which for a bare pod is its own, and that of its Job if it has one.
func (p *podJSON) owner() (workload, job string) {
	for _, owner := range p.Metadata.OwnerReferences {
		switch {
		case owner.Controller == nil || !*owner.Controller:
		case owner.Kind == "ReplicaSet":
			// A Deployment names each of its ReplicaSets after itself and this hash.
			return strings.TrimSuffix(owner.Name, "-"+p.Metadata.Labels["pod-template-hash"]), ""
		case owner.Kind == "Job":
			return owner.Name, owner.Name
		default:
			return owner.Name, ""
		}
	}
	return p.Metadata.Name, ""
}

var runsGuest = regexp.MustCompile(`\bclawguest["']?\s+run\b`)

// guestContainer returns the container that holds the guest. The first rule that finds one decides.
func (p *podJSON) guestContainer() containerJSON {
	named := func(annotation string) func(containerJSON) bool {
		return func(c containerJSON) bool { return c.Name == p.Metadata.Annotations[annotation] }
	}
	all := slices.Concat(p.Spec.Containers, p.Spec.InitContainers)
	for _, rule := range []struct {
		among []containerJSON
		fits  func(containerJSON) bool
	}{
		{all, named(containerAnnotation)},
		{all, func(c containerJSON) bool {
			return runsGuest.MatchString(strings.Join(slices.Concat(c.Command, c.Args), " "))
		}},
		{p.Spec.Containers, func(c containerJSON) bool { return slices.Contains(c.Env, struct{ Name string }{"CLAWGUEST_HUB"}) }},
		{p.Spec.Containers, named("kubectl.kubernetes.io/default-container")},
		{p.Spec.Containers, func(containerJSON) bool { return true }},
	} {
		if i := slices.IndexFunc(rule.among, rule.fits); i >= 0 {
			return rule.among[i]
		}
	}
	return containerJSON{}
}

// guestLabels returns the labels that the pod's guest gets.
func (p *pod) guestLabels() map[string]string {
	labels := map[string]string{"namespace": p.Namespace, "workload": p.workload}
	if p.node != "" {
		labels["node"] = p.node
	}
	return labels
}

// deletionBegan returns when the pod's deletion was asked for, or zero if it was not.
func (p *pod) deletionBegan() time.Time {
	if p.DeletionTimestamp == nil {
		return time.Time{}
	}
	return p.DeletionTimestamp.Add(-time.Duration(*cmp.Or(p.DeletionGracePeriodSeconds, new(int64))) * time.Second)
}

// DeepCopyObject implements [runtime.Object]. The copy shares what is never modified.
func (p *pod) DeepCopyObject() runtime.Object { return new(*p) }

type podList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []pod `json:"items"`
}

// DeepCopyObject implements [runtime.Object].
func (l *podList) DeepCopyObject() runtime.Object {
	return &podList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy(), Items: slices.Clone(l.Items)}
}
