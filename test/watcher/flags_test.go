// Package watcher_test runs the hub with the chart's permissions against a real API server.
// The guests are real, and the tests write the pods' status.
package watcher_test

import (
	"strings"
	"testing"

	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestBadKubernetesFlagsAreRefused(t *testing.T) {
	t.Parallel()
	home := sandbox.NewHub(t).Home
	for flags, complaint := range map[string]string{
		"--kubernetes":                             "cannot find a cluster",
		"--kubernetes-namespace=a":                 "without --kubernetes",
		"--kubernetes --kubernetes-namespace=":     "a namespace cannot be empty",
		"--kubernetes --kubernetes-fleet=platform": "NAMESPACE:PREFIX:SELECTOR",
	} {
		home.Do(strings.Fields("serve --listen=127.0.0.1:0 "+flags)...).Want(2, complaint)
	}
	home.Setenv("KUBECONFIG=" + home.Write("kubeconfig", "clusters: 3"))
	home.Do("serve", "--listen=127.0.0.1:0", "--kubernetes").Want(2, "cannot read the kubeconfig")
}
