// Package kube connects the hub to a Kubernetes cluster. It watches pods and tells the receiver how
// their guests' runs ended, records failures as Events, and checks pods' service-account tokens.
//
// Every replica does all of this. The receiver ignores an ending that it already has, and
// the API server refuses a second Event of the same name, so no leader is needed.
package kube

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/clawguest/clawguest/report/wire"
)

// The defaults of [Config].
const (
	DefaultSelector = "clawguest/guest=true"
	DefaultAudience = "clawguest"
)

// Config says which pods have guests.
type Config struct {
	// Namespaces, or all if it is empty, are watched for the pods that match Selector. The guest of
	// such a pod has the id NAMESPACE.POD, and may use the pod's service-account token for Audience.
	Namespaces         []string
	Selector, Audience string
	Fleets             []Fleet
}

// Fleet is a set of pods whose guests have the pod's name as their id. The prefix ties
// those ids to one namespace, so that a pod elsewhere cannot claim one by taking its name.
type Fleet struct {
	Namespace, Prefix, Selector string
}

// ParseFleet reads NAMESPACE:PREFIX:SELECTOR.
func ParseFleet(text string) (Fleet, error) {
	parts := strings.SplitN(text, ":", 3)
	if len(parts) != 3 {
		return Fleet{}, fmt.Errorf("a fleet is NAMESPACE:PREFIX:SELECTOR, such as sandboxes:sbx-:app=sandbox, not %q", text)
	}
	return Fleet{Namespace: parts[0], Prefix: parts[1], Selector: parts[2]}, nil
}

// Check returns an error for the first setting that cannot be used.
func (c Config) Check() error {
	if strings.TrimSpace(c.Audience) == "" {
		return fmt.Errorf("the audience cannot be empty; the default is %s", DefaultAudience)
	}
	if slices.Contains(c.Namespaces, "") {
		return errors.New("a namespace cannot be empty; name none to watch them all")
	}
	for _, s := range c.scopes() {
		if (s.namespace != "" || s.prefix != "") && len(validation.IsDNS1123Label(s.namespace)) > 0 {
			return fmt.Errorf("%q cannot be a namespace; use lower-case letters, digits and dashes", s.namespace)
		}
		selector, err := labels.Parse(s.selector)
		if err != nil {
			return fmt.Errorf("%q is not a label selector such as %s: %w", s.selector, DefaultSelector, err)
		}
		if selector.Empty() {
			return fmt.Errorf("an empty selector would make a guest of every pod; give one such as %s", DefaultSelector)
		}
	}
	for i, fleet := range c.Fleets {
		if fleet.Prefix == "" || len(validation.IsDNS1123Label(fleet.Prefix+"x")) > 0 {
			return fmt.Errorf("%q cannot be a fleet's prefix; give the start of its pods' names, with no dot", fleet.Prefix)
		}
		for _, other := range c.Fleets[:i] {
			if strings.HasPrefix(fleet.Prefix, other.Prefix) || strings.HasPrefix(other.Prefix, fleet.Prefix) {
				return fmt.Errorf("the fleets with the prefixes %s and %s could claim each other's guests; neither may start with the other", other.Prefix, fleet.Prefix)
			}
		}
	}
	return nil
}

// scope is what one informer watches. Only a fleet's has a prefix.
type scope struct {
	namespace, selector, prefix string
}

func (c Config) scopes() (all []scope) {
	if len(c.Namespaces) == 0 {
		all = append(all, scope{selector: c.Selector})
	}
	for _, namespace := range slices.Compact(slices.Sorted(slices.Values(c.Namespaces))) {
		all = append(all, scope{namespace: namespace, selector: c.Selector})
	}
	for _, fleet := range c.Fleets {
		all = append(all, scope{fleet.Namespace, fleet.Selector, fleet.Prefix})
	}
	return all
}

// watches reports whether pods of that namespace may use their service-account tokens.
func (c Config) watches(namespace string) bool {
	return len(c.Namespaces) == 0 || slices.Contains(c.Namespaces, namespace)
}

// guestID returns the id of the guest in a pod of the scope, or "" if the pod can have none. It goes
// by the pod's name alone, because whoever writes a pod can put any id in its variables or host name.
func (s scope) guestID(namespace, name string) string {
	switch {
	case s.prefix == "":
		return wire.PodID(namespace, name)
	case !strings.HasPrefix(name, s.prefix) || strings.Contains(name, "."):
		// With a dot, the name could be the NAMESPACE.POD of another namespace's pod.
		return ""
	default:
		// The kubelet cuts a host name in this way.
		return strings.TrimRight(name[:min(len(name), validation.DNS1123LabelMaxLength)], "-")
	}
}
