//go:build real

package watcher_test

import (
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/pods"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// guest is a real guest that stands for a pod's container.
type guest struct {
	*sandbox.Sandbox
	id    string
	run   *sandbox.Process
	agent int
}

// newGuest prepares a guest with nothing but the hub's address and a token, as the examples give it.
func newGuest(t *testing.T, hub *sandbox.Hub, pod *pods.Pod, token string) *guest {
	g := &guest{Sandbox: sandbox.New(t), id: pod.Namespace + "." + pod.Name}
	g.Setenv("CLAWGUEST_HUB=grpc://"+hub.Address, "CLAWGUEST_HUB_TOKEN_FILE="+g.Write("token", token))
	// Guests on one machine share /dev/shm, which only a pod's containers do. This variable keeps their records there apart.
	g.Setenv("DAYTONA_SANDBOX_ID=" + pod.UID)
	return g
}

// startGuest starts a pod's container, and waits until the hub has heard its guest.
func startGuest(t *testing.T, hub *sandbox.Hub, pod *pods.Pod) *guest {
	t.Helper()
	return newGuest(t, hub, pod.StartAgent(), pod.Token("clawguest")).start(t, hub)
}

func (g *guest) start(t *testing.T, hub *sandbox.Hub) *guest {
	t.Helper()
	g.run = g.Start("run", "--", "sleep", "1000")
	g.agent = sandbox.AgentPID(g.Await(sandbox.Running))
	hub.Await(t, g.id, func(doc report.Document) bool { return sandbox.Running(doc) && sandbox.AgentPID(doc) == g.agent })
	return g
}

// kill ends the guest together with its agent, as the end of a container does.
func (g *guest) kill() {
	pods.NextSecond()
	g.run.Signal(syscall.SIGKILL).Wait()
	_ = syscall.Kill(g.agent, syscall.SIGKILL) // It may have died with the guest.
}

func endedWith(class report.Class, reason string) sandbox.Condition {
	return func(doc report.Document) bool {
		return doc.Terminal && doc.Failure != nil && doc.Failure.Class == class && doc.Failure.Reason == reason
	}
}

var oomKilled = endedWith(report.OOMKilled, "sandbox")

// causesIn returns the pod's Events in order, without those of a silence, which a slow machine can bring about.
func causesIn(pod *pods.Pod) []string {
	return slices.DeleteFunc(slices.Sorted(slices.Values(pod.Events())), func(e string) bool { return strings.HasPrefix(e, "guest_lost") })
}

// awaitEvents waits until the pod has exactly one Event that starts with each of the texts, and no other.
func awaitEvents(t *testing.T, pod *pods.Pod, starts ...string) {
	t.Helper()
	slices.Sort(starts)
	testenv.Eventually(t, func() error {
		if events := causesIn(pod); !slices.EqualFunc(events, starts, strings.HasPrefix) {
			return fmt.Errorf("the pod's Events are %q, and should start with %q", events, starts)
		}
		return nil
	})
}

// awaitWatcher returns once the hub has seen all that was written in the namespace so far.
func awaitWatcher(t *testing.T, api *pods.API, hub *sandbox.Hub, namespace, name string) {
	t.Helper()
	marker := api.Create(t, namespace, name, pods.Selected).StartAgent()
	marker.EndAgent(pods.OOMKilled)
	awaitEvents(t, marker, "oom_killed")
	hub.Await(t, namespace+"."+name, oomKilled)
}

// cable carries the hub's connections to the API server, and can be unplugged.
type cable struct {
	url string

	mu          sync.Mutex
	unplugged   bool
	connections []net.Conn
}

func newCable(t *testing.T, api *pods.API) *cable {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	c := &cable{url: "https://" + listener.Addr().String()}
	t.Cleanup(func() {
		listener.Close()
		c.setUnplugged(true)
	})
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			c.connect(near, strings.TrimPrefix(api.URL, "https://"))
		}
	}()
	return c
}

func (c *cable) connect(near net.Conn, address string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unplugged {
		near.Close()
		return
	}
	far, err := net.Dial("tcp", address)
	if err != nil {
		near.Close()
		return
	}
	c.connections = append(c.connections, near, far)
	carry := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		to.Close()
	}
	go carry(near, far)
	go carry(far, near)
}

func (c *cable) setUnplugged(unplugged bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unplugged = unplugged
	for _, connection := range c.connections {
		connection.Close()
	}
	c.connections = nil
}
