// Package kube gives tests the real Kubernetes. It is not Go API.
//
// The control plane runs on loopback, at full speed. A kubelet changes sysctls and cgroups, so
// each node is an emulated machine. It has no network device, and its one link is a serial port
// that carries the connections which a test asks for.
package kube

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/testenv"
)

// Cluster is a running control plane.
type Cluster struct {
	// Kubeconfig is the path of an administrator's credentials.
	Kubeconfig string
	// URL is the API server's.
	URL string

	// dir has the keys, the logs, the nodes' disks and their sockets.
	dir    string
	client *http.Client
	nodes  atomic.Int32
}

func (c *Cluster) path(name string) string { return filepath.Join(c.dir, name) }

// Kubectl runs kubectl as the administrator, and returns its output.
func (c *Cluster) Kubectl(t testing.TB, stdin string, args ...string) string {
	t.Helper()
	command := c.Command(t, "kubectl", args...)
	command.Stdin = strings.NewReader(stdin)
	return run(t, command)
}

// Helm runs helm as the administrator, and returns its output.
func (c *Cluster) Helm(t testing.TB, args ...string) string {
	t.Helper()
	return run(t, c.Command(t, "helm", args...))
}

// Command prepares one of the installed programs to run against the cluster.
func (c *Cluster) Command(t testing.TB, program string, args ...string) *exec.Cmd {
	t.Helper()
	command := exec.Command(Program(t, program), args...)
	command.Env = []string{"HOME=" + c.dir, "KUBECONFIG=" + c.Kubeconfig}
	return command
}

func run(t testing.TB, command *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", command, err, out, &stderr)
	}
	return string(out)
}

// daemon is a program that runs until the test ends.
type daemon struct {
	name, log string
	process   *os.Process
	ended     chan struct{}
}

// startDaemon starts a command with its output in a log, whose end is printed if the test fails.
func (c *Cluster) startDaemon(t testing.TB, name string, command *exec.Cmd) *daemon {
	t.Helper()
	d := &daemon{name: name, log: c.path(name + ".log"), ended: make(chan struct{})}
	log, err := os.Create(d.log)
	testenv.Must(t, err)
	defer log.Close()
	command.Stdout, command.Stderr = log, log
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	started := make(chan error)
	go func() {
		defer close(d.ended)
		// The death signal follows the thread that forked.
		runtime.LockOSThread()
		started <- command.Start()
		_ = command.Wait()
	}()
	testenv.Must(t, <-started)
	d.process = command.Process
	t.Cleanup(func() {
		d.kill()
		if t.Failed() {
			text, _ := os.ReadFile(d.log)
			t.Logf("the end of the log of %s:\n%s", name, text[max(0, len(text)-5000):])
		}
	})
	return d
}

func (d *daemon) kill() {
	_ = d.process.Kill()
	<-d.ended
}

// await is [testenv.Eventually], but fails at once if the daemon has ended.
func (d *daemon) await(t testing.TB, check func() error) {
	t.Helper()
	testenv.Eventually(t, func() error {
		select {
		case <-d.ended:
			t.Fatalf("%s has ended", d.name)
		default:
		}
		return check()
	})
}

func write(t testing.TB, path, format string, args ...any) string {
	t.Helper()
	testenv.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	testenv.Must(t, os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o644))
	return path
}
