package main

import (
	"fmt"

	"github.com/spf13/pflag"

	"github.com/clawguest/clawguest/hub"
	"github.com/clawguest/clawguest/hub/kube"
)

type kubernetesFlags struct {
	enabled bool
	pods    kube.Config
	fleets  []string
}

func (f *kubernetesFlags) add(set *pflag.FlagSet) {
	set.BoolVar(&f.enabled, "kubernetes", false, "watch pods, and accept their service-account tokens; the cluster is $KUBECONFIG's, or the hub's own")
	set.StringSliceVar(&f.pods.Namespaces, "kubernetes-namespace", nil, "watch only this `NAMESPACE`; may be repeated (default all)")
	set.StringVar(&f.pods.Selector, "kubernetes-selector", kube.DefaultSelector, "watch, and accept the tokens of, only the pods that match this label `SELECTOR`")
	set.StringVar(&f.pods.Audience, "kubernetes-audience", kube.DefaultAudience, "the `AUDIENCE` that a pod's projected token must have")
	set.StringArrayVar(&f.fleets, "kubernetes-fleet", nil, "also watch the pods `NAMESPACE:PREFIX:SELECTOR`, whose guests have the pod's name as their id; may be repeated")
}

// configure checks the flags, and finds the cluster.
func (f kubernetesFlags) configure(config *hub.Config, set *pflag.FlagSet) (err error) {
	if !f.enabled {
		for _, name := range []string{"kubernetes-namespace", "kubernetes-selector", "kubernetes-audience", "kubernetes-fleet"} {
			if set.Changed(name) {
				return fmt.Errorf("--%s has no effect without --kubernetes; add that, or leave it out", name)
			}
		}
		return nil
	}
	config.Pods = f.pods
	// The flag reads an empty value, as from a variable that is not set, as no namespace, which would mean all of them.
	if set.Changed("kubernetes-namespace") && len(f.pods.Namespaces) == 0 {
		config.Pods.Namespaces = []string{""}
	}
	for _, text := range f.fleets {
		fleet, err := kube.ParseFleet(text)
		if err != nil {
			return fmt.Errorf("--kubernetes-fleet: %w", err)
		}
		config.Pods.Fleets = append(config.Pods.Fleets, fleet)
	}
	err = config.Pods.Check()
	if err == nil {
		config.Cluster, err = kube.NewClient()
	}
	if err != nil {
		return fmt.Errorf("--kubernetes: %w", err)
	}
	return nil
}
