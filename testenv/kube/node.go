package kube

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/kube/tunnel"
	"github.com/clawguest/clawguest/testenv/vm"
)

const pauseImage = "docker.io/library/pause:test"

// Node is a VM with containerd and a kubelet.
type Node struct {
	Name, Address string

	cluster *Cluster
	number  int
	machine *daemon
}

// NodeOptions are what differs between nodes.
type NodeOptions struct {
	// Shared maps names in [SharedDir] to files of this machine.
	Shared map[string]string
	// Taint, as KEY=VALUE:EFFECT, keeps other pods away.
	Taint string
}

// StartNode boots a node, which runs until the test ends, and starts its kubelet. Pods can be
// created at once, and start when it is ready. The API server reaches only the first node's kubelet.
func (c *Cluster) StartNode(t testing.TB, options NodeOptions) *Node {
	t.Helper()
	number := int(c.nodes.Add(1))
	n := &Node{Name: fmt.Sprint("node-", number), Address: fmt.Sprint("10.0.0.", number), cluster: c, number: number}
	n.boot(t, n.buildDisk(t, options.Shared))

	pause, builder := NewTree(t), NewBuilder(t)
	pause.Copy("/sleep", nodeFile(t, "bin/busybox"))
	builder.BuildTree("pause", pause, `ENTRYPOINT ["/sleep", "inf"]`)
	archive := builder.Export("pause", pauseImage)

	n.machine.await(t, func() error {
		_, err := n.run("test -S /run/containerd/containerd.sock", nil)
		return err
	})
	t.Cleanup(func() {
		if t.Failed() {
			logs, _ := n.run("uptime; free -m; tail -n 15 /var/log/kubelet.log /var/log/containerd.log | cut -c -300", nil)
			t.Logf("%s says:\n%s", n.Name, logs)
		}
	})
	n.Forward(t, apiAddress+":443", strings.TrimPrefix(c.URL, "https://"))
	n.Run(t, fmt.Sprintf("kubelet --config=/etc/kubernetes/kubelet.yaml --kubeconfig=/etc/kubernetes/kubeconfig --node-ip=%s %s </dev/null >/var/log/kubelet.log 2>&1 &",
		n.Address, taintFlag(options.Taint)))
	n.Load(t, archive)
	return n
}

func taintFlag(taint string) string {
	if taint == "" {
		return ""
	}
	return "--register-with-taints=" + taint
}

// boot starts the VM, and a socket on which each connection becomes a stream to the node's agent.
func (n *Node) boot(t testing.TB, disk string) {
	t.Helper()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC|syscall.SOCK_NONBLOCK, 0)
	testenv.Must(t, err)
	ours, theirs := os.NewFile(uintptr(pair[0]), "serial port"), os.NewFile(uintptr(pair[1]), "serial port")
	defer theirs.Close()
	// Without tsc=reliable a busy host makes the kernel fall back to a clock that is very slow to read.
	// With norandmaps, QEMU can reuse its translation of a program each time that is started.
	qemu := vm.QEMU(t, nodeFile(t, "vmlinuz"), "loglevel=4 tsc=reliable norandmaps init_on_alloc=0 ipv6.disable=1 root=/dev/nvme0n1 rw rootwait init=/init",
		// The kernel patches its scheduler as CPU limits come and go, and a second emulated processor can then run stale code and panic.
		// Unless there is room for a second, QEMU before 8.1 leaves out memory barriers, and its disk can then miss commands for good.
		"-smp", "1,maxcpus=2", "-cpu", "Westmere", "-m", "6144",
		"-drive", "file="+disk+",if=none,id=disk,format=raw,cache=unsafe", "-device", "nvme,drive=disk,serial=disk",
		"-chardev", "socket,id=agent,fd=3", "-device", "virtio-serial-pci", "-device", "virtserialport,chardev=agent")
	command := exec.Command(qemu[0], qemu[1:]...)
	command.ExtraFiles = []*os.File{theirs}
	n.machine = n.cluster.startDaemon(t, n.Name, command)

	session := tunnel.Client(ours)
	listener, err := net.Listen("unix", n.cluster.nodeSocket(n.number))
	testenv.Must(t, err)
	t.Cleanup(func() { _, _ = listener.Close(), session.Close() })
	go tunnel.Forward(listener, session.Open)
}

// PowerOff ends the VM with no warning.
func (n *Node) PowerOff() { n.machine.kill() }

func (n *Node) dialAgent(context.Context, string, string) (net.Conn, error) {
	return net.Dial("unix", n.cluster.nodeSocket(n.number))
}

func (n *Node) run(script string, input io.Reader) (string, error) {
	client := http.Client{Timeout: testenv.Patience, Transport: &http.Transport{DialContext: n.dialAgent, DisableKeepAlives: true}}
	response, err := client.Post("http://node/run?script="+url.QueryEscape(script), "", input)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	out, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", n.Name, script, out)
	}
	return string(out), err
}

// Run runs a shell script as the node's root, and returns its output.
func (n *Node) Run(t testing.TB, script string) string {
	t.Helper()
	out, err := n.run(script, nil)
	testenv.Must(t, err)
	return out
}

// Load gives the node the image in an archive.
func (n *Node) Load(t testing.TB, archive string) {
	t.Helper()
	file, err := os.Open(archive)
	testenv.Must(t, err)
	defer file.Close()
	_, err = n.run("ctr --timeout 0 --connect-timeout 5m --namespace k8s.io images import -", file)
	testenv.Must(t, err)
}

// open makes a request that turns its stream into a plain connection.
func (n *Node) open(method, target string) (net.Conn, error) {
	stream, err := n.dialAgent(context.Background(), "", "")
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(stream, "%s %s HTTP/1.1\r\nHost: node\r\nConnection: close\r\n\r\n", method, target)
	answer := make([]byte, len(tunnel.Accepted))
	length, err := io.ReadFull(stream, answer)
	if err != nil || string(answer) != tunnel.Accepted {
		defer stream.Close()
		rest, _ := io.ReadAll(stream)
		return nil, fmt.Errorf("%s is down, or refuses %s %s: %s%s", n.Name, method, target, answer[:length], rest)
	}
	return stream, nil
}

// Dial connects to an address as a program on the node would.
func (n *Node) Dial(address string) (net.Conn, error) { return n.open(http.MethodConnect, address) }

// Listen takes the connections that the node and its pods make to an IP address and port, until
// the test ends. The node's DNS gives that address for each of the names.
func (n *Node) Listen(t testing.TB, address string, names ...string) net.Listener {
	t.Helper()
	stream, err := n.open(http.MethodPost, "/listen?"+url.Values{"address": {address}, "name": names}.Encode())
	testenv.Must(t, err)
	listener := tunnel.Server(stream)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// Forward is [Node.Listen] for a test's own server on loopback.
func (n *Node) Forward(t testing.TB, address, server string, names ...string) {
	t.Helper()
	go tunnel.Forward(n.Listen(t, address, names...), func() (net.Conn, error) { return net.Dial("tcp", server) })
}

// DialService connects to a ready pod on this node, behind a Service's first port.
func (n *Node) DialService(namespace, name string) (net.Conn, error) {
	var found struct {
		Items []struct {
			Ports     []struct{ Port int }
			Endpoints []endpoint
		}
	}
	path := fmt.Sprintf("/apis/discovery.k8s.io/v1/namespaces/%s/endpointslices?labelSelector=kubernetes.io/service-name=%s", namespace, name)
	if err := n.cluster.Get(path, &found); err != nil {
		return nil, err
	}
	for _, slice := range found.Items {
		if i := slices.IndexFunc(slice.Endpoints, func(e endpoint) bool { return e.Conditions.Ready }); i >= 0 {
			return n.Dial(fmt.Sprint(slice.Endpoints[i].Addresses[0], ":", slice.Ports[0].Port))
		}
	}
	return nil, fmt.Errorf("the service %s has no ready pod", name)
}

type endpoint struct {
	Addresses  []string
	Conditions struct{ Ready bool }
}

// ExposeService does for one Service what kube-proxy and the cluster's DNS would do on this node. Its pods run on host.
func (n *Node) ExposeService(t testing.TB, namespace, name string, host *Node) {
	t.Helper()
	var service struct {
		Spec struct {
			ClusterIP string
			Ports     []struct{ Port int }
		}
	}
	testenv.Must(t, n.cluster.Get(fmt.Sprintf("/api/v1/namespaces/%s/services/%s", namespace, name), &service))
	listener := n.Listen(t, fmt.Sprint(service.Spec.ClusterIP, ":", service.Spec.Ports[0].Port), name+"."+namespace+".svc.cluster.local")
	go tunnel.Forward(listener, func() (net.Conn, error) { return host.DialService(namespace, name) })
}
