package kube

import (
	"strings"
	"testing"
)

func TestGuestContainer(t *testing.T) {
	const hub = "env: [{name: CLAWGUEST_HUB}]"
	for _, text := range []string{
		`spec: {containers: [{name: guest}, {name: other}]}`,
		`spec: {containers: [{name: other, ` + hub + `, args: [clawguest, wait]}, {name: guest, command: [/opt/clawguest], args: [run]}]}`,
		`spec: {containers: [{name: other}, {name: guest, command: [sh, -c, 'setup; exec "/a b/clawguest" run -- x']}]}`,
		`spec: {initContainers: [{name: other, ` + hub + `, command: [clawguest, install, /x]}], containers: [{name: other}, {name: guest, ` + hub + `}]}`,
		`spec: {initContainers: [{name: guest, command: [clawguest, run]}], containers: [{name: other}]}`,
		`metadata: {annotations: {kubectl.kubernetes.io/default-container: guest}}, spec: {containers: [{name: other}, {name: guest}]}`,
		`metadata: {annotations: {clawguest/container: guest}}, spec: {containers: [{name: other, args: [clawguest, run]}, {name: guest}]}`,
		`metadata: {annotations: {clawguest/container: mistyped}}, spec: {containers: [{name: other}, {name: guest, args: [clawguest, run]}]}`,
	} {
		if p := podOf(t, "{"+text+", status: {containerStatuses: [{name: guest}, {name: other}]}}"); p.guest.Name != "guest" {
			t.Errorf("in %s the guest is taken to be in %q", text, p.guest.Name)
		}
	}
}

func TestWorkload(t *testing.T) {
	for owners, want := range map[string]string{
		``: "p",
		`{kind: ReplicaSet, name: web-5d4f8, controller: true}`:              "web",
		`{kind: ReplicaSet, name: plain-set, controller: true}`:              "plain-set",
		`{kind: ConfigMap, name: c}, {kind: Job, name: j, controller: true}`: "j",
	} {
		if p := podOf(t, "metadata: {name: p, labels: {pod-template-hash: 5d4f8}, ownerReferences: ["+owners+"]}"); p.workload != want {
			t.Errorf("with the owners %s the workload is %q, and should be %q", owners, p.workload, want)
		}
	}
}

func TestFleetGuestIDs(t *testing.T) {
	long := "sbx-" + strings.Repeat("x", 58)
	for name, want := range map[string]string{"sbx-1": "sbx-1", "c1": "", "sbx-team.agent": "", long + "-tail": long} {
		if id := (scope{prefix: "sbx-"}).guestID("platform", name); id != want {
			t.Errorf("the pod %s has the guest %q, and should have %q", name, id, want)
		}
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	for complaint, change := range map[string]func(*Config){
		"audience cannot be empty":  func(c *Config) { c.Audience = " " },
		"namespace cannot be empty": func(c *Config) { c.Namespaces = []string{""} },
		`"A.b" cannot be a name`:    func(c *Config) { c.Namespaces = []string{"A.b"} },
		"not a label selector":      func(c *Config) { c.Selector = "a b" },
		"a guest of every pod":      func(c *Config) { c.Selector = "" },
		`"" cannot be a namespace`:  func(c *Config) { c.Fleets = []Fleet{{"", "sbx-", "a=b"}} },
		"with no dot":               func(c *Config) { c.Fleets = []Fleet{{"a", "b.", "a=b"}} },
		"each other's guests":       func(c *Config) { c.Fleets = []Fleet{{"a", "sbx-", "a=b"}, {"b", "sbx-b", "a=b"}} },
	} {
		config := Config{Selector: DefaultSelector, Audience: DefaultAudience}
		change(&config)
		if err := config.Check(); err == nil || !strings.Contains(err.Error(), complaint) {
			t.Errorf("the error for %+v is %v, and should say %q", config, err, complaint)
		}
	}
}
