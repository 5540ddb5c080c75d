//go:build kube

package kube_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/clawguest/clawguest/testenv"
)

type object = map[string]any

// manifest is one of examples/kubernetes, which a scenario changes as little as it can.
type manifest struct {
	name, namespace string
	whole           object
	// template has the pod's metadata and spec. For a bare pod it is the whole.
	template object
}

// memoryLimit is small, since the emulated CPU fills memory slowly.
const memoryLimit = 384 << 20

// readExample reads an example, and names it after the scenario.
func readExample(t *testing.T, file string) *manifest {
	text, err := os.ReadFile(filepath.Join(testenv.Root(t), "examples", "kubernetes", file))
	testenv.Must(t, err)
	m := &manifest{name: strings.ToLower(filepath.Base(t.Name())), namespace: agentNamespace}
	testenv.Must(t, yaml.Unmarshal(text, &m.whole))
	m.template = m.whole
	if m.whole["kind"] != "Pod" {
		m.template = at(m.whole, "spec", "template")
	}
	return m
}

// example is [readExample] for an agent. Many pods share one slow
// processor, so it asks for less, and its probe is given longer and runs less often.
func example(t *testing.T, file string) *manifest {
	m := readExample(t, file)
	at(m.agent(), "resources", "limits")["memory"] = memoryLimit
	at(m.agent(), "resources", "requests")["cpu"] = "10m"
	probe := at(m.agent(), "readinessProbe")
	probe["periodSeconds"], probe["timeoutSeconds"] = 30, 120
	return m
}

// codexJob is the example Job with Codex, which takes a fraction of Claude Code's processor time.
func codexJob(t *testing.T) *manifest {
	m := example(t, "job.yaml")
	return m.run("codex", "exec", "--json", "--skip-git-repo-check", marker(t))
}

// codexDeployment is the example Deployment with Codex in place of OpenClaw, and so with no checkout and no bridge.
func codexDeployment(t *testing.T, args ...string) *manifest {
	m := example(t, "deployment.yaml")
	m.agent()["args"] = slices.DeleteFunc(m.agent()["args"].([]any), func(arg any) bool {
		flag, _, _ := strings.Cut(arg.(string), "=")
		return slices.Contains([]string{"--clone", "--repo", "--sidecar"}, flag)
	})
	return m.run(append([]string{"codex"}, args...)...)
}

// marker is the prompt by which the model knows the scenario.
func marker(t *testing.T) string { return "[" + filepath.Base(t.Name()) + "]" }

// at returns the object at a path of keys, and makes those that are missing.
func at(o object, keys ...string) object {
	for _, key := range keys {
		if o[key] == nil {
			o[key] = object{}
		}
		o = o[key].(object)
	}
	return o
}

func add(o object, list string, item any) { o[list] = append(o[list].([]any), item) }

// remove takes the item of that name out of a list, and returns it. It must be there.
func remove(o object, list, name string) object {
	items := o[list].([]any)
	i := slices.IndexFunc(items, func(item any) bool { return item.(object)["name"] == name })
	item := items[i].(object)
	o[list] = slices.Delete(items, i, i+1)
	return item
}

func (m *manifest) spec() object  { return at(m.template, "spec") }
func (m *manifest) agent() object { return m.spec()["containers"].([]any)[0].(object) }

// run replaces the command that the guest runs.
func (m *manifest) run(command ...string) *manifest {
	args := m.agent()["args"].([]any)
	m.agent()["args"] = args[:slices.Index(args, "--")+1]
	for _, word := range command {
		add(m.agent(), "args", word)
	}
	return m
}

func (m *manifest) setenv(name, value string) *manifest {
	add(m.agent(), "env", object{"name": name, "value": value})
	return m
}

// withoutGuard makes the kernel's kill of the whole container certain.
func (m *manifest) withoutGuard() *manifest { return m.setenv("CLAWGUEST_MEMORY_GUARD", "off") }

// mount gives the agent an emptyDir at /scratch.
func (m *manifest) mount(emptyDir object) *manifest {
	add(m.spec(), "volumes", object{"name": "scratch", "emptyDir": emptyDir})
	add(m.agent(), "volumeMounts", object{"name": "scratch", "mountPath": "/scratch"})
	return m
}

// bare makes it a pod that has no owner.
func (m *manifest) bare() *manifest {
	m.whole = m.template
	m.whole["apiVersion"], m.whole["kind"] = "v1", "Pod"
	return m
}
