package gateway

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/clawguest/clawguest/testenv"
)

// Process is a gateway that runs without clawguest.
type Process struct {
	PID int

	logPath string
	ended   chan struct{}
}

// Start runs the gateway and waits until it is ready. It is killed when the test
// ends, and the end of its output is logged if the test failed.
func (h *Home) Start(t testing.TB) *Process {
	t.Helper()
	log, err := os.CreateTemp(h.tempDir(), "gateway-*.log")
	testenv.Must(t, err)
	defer log.Close()
	argv := h.Argv()
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir, command.Env, command.Stdout, command.Stderr = h.Dir, h.Environ(), log, log
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if uid, gid := h.owner(t); uid != os.Geteuid() {
		command.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	testenv.Must(t, command.Start())
	p := &Process{PID: command.Process.Pid, logPath: log.Name(), ended: make(chan struct{})}
	go func() {
		_ = command.Wait()
		close(p.ended)
	}()
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			output := p.Output()
			t.Logf("the gateway's output ends:\n%s", output[max(0, len(output)-6000):])
		}
	})
	testenv.Must(t, h.awaitReady(p.ended))
	return p
}

// Kill sends SIGKILL to the gateway's process group and waits for its end. The
// commands that it started have groups of their own, and go with the [Home].
func (p *Process) Kill() {
	select {
	case <-p.ended:
	default:
		_ = syscall.Kill(-p.PID, syscall.SIGKILL)
		<-p.ended
	}
}

// Output returns what the gateway has printed so far.
func (p *Process) Output() string {
	output, _ := os.ReadFile(p.logPath)
	return string(output)
}

// WaitReady waits until a gateway that something else started answers /readyz.
func (h *Home) WaitReady(t testing.TB) {
	t.Helper()
	testenv.Must(t, h.awaitReady(nil))
}

func (h *Home) awaitReady(ended <-chan struct{}) error {
	client := http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	deadline := time.After(testenv.Patience)
	for {
		if response, err := client.Get(fmt.Sprintf("http://127.0.0.1:%d/readyz", h.Port)); err == nil {
			_ = response.Body.Close()
			if response.StatusCode == http.StatusOK {
				return nil
			}
		}
		select {
		case <-ended:
			return errors.New("the gateway ended before it was ready")
		case <-deadline:
			return fmt.Errorf("the gateway is not ready after %s", testenv.Patience)
		case <-time.After(200 * time.Millisecond):
		}
	}
}

func (h *Home) owner(t testing.TB) (uid, gid int) {
	t.Helper()
	info, err := os.Stat(h.Dir)
	testenv.Must(t, err)
	stat := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid)
}
