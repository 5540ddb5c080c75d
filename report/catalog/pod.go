package catalog

import "github.com/clawguest/clawguest/report"

// Why the container of a guest did not start. The hub raises these from the status of its pod.
var (
	PodNoImage = cause(Cause{ID: "pod_no_image", Class: report.StartFailed, Reason: "image",
		Sentence: "an image of the pod cannot be pulled",
		Remedy:   "Check the image's name and tag, and the pod's pull secret. kubectl describe pod has the registry's answer."})
	PodInitFailed = cause(Cause{ID: "pod_init_failed", Class: report.StartFailed, Reason: "init_container",
		Sentence: "an init container of the pod failed, so the agent was not started",
		Remedy:   "Check its command and what it needs, then start the pod again. kubectl describe pod names it, with its exit code."})
	PodNoContainer = cause(Cause{ID: "pod_no_container", Class: report.StartFailed, Reason: "container",
		Sentence: "the node cannot start a container of the pod",
		Remedy:   "Check its command, the Secrets and ConfigMaps that it names, and its resources. kubectl describe pod has the error."})
)
