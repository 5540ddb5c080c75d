package activity_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/clawguest/clawguest/internal/activity"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/testenv"
)

// rig samples a shell that stands for an agent. It runs each of its commands in a session of its own, as agents do.
type rig struct {
	t       testing.TB
	dir     string
	root    proc.ID
	sampler activity.Sampler
}

func newRig(t testing.TB) *rig { return &rig{t: t, dir: testenv.ScratchHome(t)} }

// start runs a script in the rig's folder. The folder's cleanup ends it.
func (r *rig) start(script string, prepare ...func(*exec.Cmd)) proc.ID {
	cmd := exec.Command("bash", "-c", script)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = r.dir, []string{"PATH=/usr/local/bin:/usr/bin:/bin", testenv.Tag(r.dir)}, &syscall.SysProcAttr{Setsid: true}
	for _, change := range prepare {
		change(cmd)
	}
	testenv.Must(r.t, cmd.Start())
	stat, err := proc.Look(cmd.Process.Pid)
	testenv.Must(r.t, err)
	go func() { _ = cmd.Wait() }()
	return stat.ID
}

func (r *rig) command(script string, prepare ...func(*exec.Cmd)) *rig {
	r.root = r.start(`setsid bash -c "$COMMAND" <&0 & wait`, append(prepare, func(cmd *exec.Cmd) { cmd.Env = append(cmd.Env, "COMMAND="+script) })...)
	return r
}

func (r *rig) sample() (activity.Sample, time.Time) {
	now := time.Now()
	return r.sampleAt(now), now
}

func (r *rig) sampleAt(at time.Time) activity.Sample {
	machine := proc.Scan()
	tree := machine.Trees(func(p proc.Stat) bool { return p.ID == r.root })
	return r.sampler.Sample(activity.Tree{Machine: machine, Processes: tree, Root: r.root}, at)
}

// await samples until the first command meets a condition in three samples in a row.
func (r *rig) await(want func(g activity.Group, sinceMoved time.Duration) bool) {
	r.t.Helper()
	met := 0
	testenv.Eventually(r.t, func() error {
		time.Sleep(pause)
		sample, now := r.sample()
		met++
		if len(sample.Commands) == 0 || !want(sample.Commands[0], now.Sub(sample.Commands[0].MovedAt)) {
			met = 0
		}
		if met < 3 {
			return fmt.Errorf("the commands are %+v", sample.Commands)
		}
		return nil
	})
}

const pause = 150 * time.Millisecond

// serve listens on loopback, and returns the path that bash connects to it by.
func serve(t *testing.T, talk func(net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			talk(conn)
			<-t.Context().Done()
		}
	}()
	return "/dev/tcp/" + strings.Replace(listener.Addr().String(), ":", "/", 1)
}

func drip(size int) func(net.Conn) {
	return func(conn net.Conn) {
		for err := error(nil); err == nil; time.Sleep(20 * time.Millisecond) {
			_, err = conn.Write([]byte(strings.Repeat("x", size)))
		}
	}
}

func TestAStillCommandsWaitIsNamed(t *testing.T) {
	testenv.Program(t, "python3")
	const listen = `python3 -c 'import socket; s = socket.create_server(("127.0.0.1", 0)); s.accept()'`
	for script, want := range map[string]activity.Object{
		"mkfifo p; read -r answer <> p": activity.Input,
		"mkfifo p; cat p":               activity.Input,
		`python3 -c 'import subprocess as s; s.Popen("cat", stdin=s.PIPE).wait()'`:                               activity.Input,
		`python3 -c 'import subprocess as s, threading as t; s.Popen("cat", stdin=s.PIPE); t.Event().wait(999)'`: activity.Timer,
		"exec 9> f; flock 9; flock f true":                            activity.Lock,
		"sleep 1000 | cat":                                            activity.Timer,
		`python3 -c 'import select; select.select([], [], [], 999)'`:  activity.Timer,
		"sleep infinity":                                              activity.Unknown,
		"touch f; tail -f f | cat":                                    activity.Unknown,
		listen + " | cat":                                             activity.Clients,
		listen + " & sleep 1000":                                      activity.Timer,
		"exec 3<> " + serve(t, func(net.Conn) {}) + "; cat <&3 | cat": activity.Network,
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			newRig(t).command(script).await(func(g activity.Group, still time.Duration) bool {
				return g.Wait.On == want && still >= pause && !g.Helper && !g.Wait.Hidden && g.Wait.PeerMovedAt.IsZero()
			})
		})
	}
}

func TestAPromptOnATerminalIsInput(t *testing.T) {
	t.Parallel()
	control, terminal, err := pty.Open()
	testenv.Must(t, err)
	defer control.Close()
	defer terminal.Close()
	r := newRig(t).command("read -r answer", func(cmd *exec.Cmd) { cmd.Stdin = terminal })
	r.await(func(g activity.Group, _ time.Duration) bool { return g.Wait.On == activity.Input && g.Wait.Terminal })
}

func TestQuietWorkMoves(t *testing.T) {
	testenv.Program(t, "python3")
	address := strings.Split(serve(t, drip(1)), "/")
	for _, script := range []string{
		"while :; do :; done",
		"while sleep 0.02; do :; done",
		`python3 -uc 'import time` + "\n" + `while True: time.sleep(0.02); print()' > log`,
		// Only the socket shows this one, since the kernel leaves recv out of a process's I/O.
		`python3 -c 'import socket; s = socket.create_connection(("127.0.0.1", ` + address[4] + `))` + "\n" + `while s.recv(9): pass'`,
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			r := newRig(t).command(script)
			r.await(func(g activity.Group, still time.Duration) bool {
				return still < pause && time.Since(g.StartedAt) > time.Second
			})
		})
	}
}

func TestALocksHolderIsSeenToWorkOrToStandStill(t *testing.T) {
	for holder, works := range map[string]bool{"while sleep 0.01; do echo > out; done": true, "sleep 1000": false} {
		t.Run(holder, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.start("exec 9> f; flock 9; touch held; " + holder)
			r.command("until [ -e held ]; do sleep 0.01; done; flock f true").await(func(g activity.Group, _ time.Duration) bool {
				return g.Wait.On == activity.Lock && g.Wait.HasPeer && works == (time.Since(g.Wait.PeerMovedAt) < 2*pause)
			})
		})
	}
}

func TestTheEndOfALongCommandIsMovement(t *testing.T) {
	for lasted, want := range map[time.Duration]bool{0: false, 10 * time.Hour: true} {
		t.Run(lasted.String(), func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.root = r.start("setsid sleep 1000 & exec sleep 1000")
			testenv.Eventually(t, func() error {
				sample, _ := r.sample()
				if sample.Agent.Wait.On != activity.Timer || len(sample.Commands) != 1 || sample.Commands[0].Wait.On != activity.Timer {
					return fmt.Errorf("the sample is %+v", sample)
				}
				return nil
			})
			before := r.sampleAt(time.Now().Add(lasted))
			command := before.Commands[0].Processes[0]
			testenv.Must(t, syscall.Kill(command.PID, syscall.SIGKILL))
			testenv.Eventually(t, func() error {
				if command.Alive() {
					return errors.New("the command lives")
				}
				return nil
			})
			after := r.sampleAt(before.At.Add(time.Hour))
			if moved := after.Agent.MovedAt.Equal(after.At); moved != want {
				t.Errorf("the agent has moved: %t", moved)
			}
		})
	}
}

func TestAToolServerIsAHelper(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.root = r.start(`exec python3 -c 'import subprocess as s; s.Popen("cat", stdin=s.PIPE, stdout=s.PIPE).wait()'`)
	r.await(func(g activity.Group, _ time.Duration) bool { return g.Helper && g.Wait.Name == "cat" })
}

func TestKeepAlivesAreBytesAndNoData(t *testing.T) {
	for size, isData := range map[int]bool{42: false, 120: true} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.root = r.start("exec 3<> " + serve(t, drip(size)) + "; printf '%200s' >&3; exec cat <&3 > /dev/null")
			testenv.Eventually(t, func() error {
				time.Sleep(pause)
				sample, now := r.sample()
				traffic := sample.Traffic
				if traffic.AskedAt.IsZero() || now.Sub(traffic.AskedAt) < 4*pause || now.Sub(traffic.BytesAt) > pause || isData != (now.Sub(traffic.DataAt) < 2*pause) {
					return fmt.Errorf("at %s the traffic is %+v", now, traffic)
				}
				return nil
			})
		})
	}
}

func TestWhatAnAgentSendsItselfIsNoTraffic(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.root = r.start(`exec python3 -c '
import socket, time
server = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(server.getsockname())
server.accept()[0].detach()
client.send(b"x" * 200)
open("sent", "w")
time.sleep(1000)'`)
	testenv.Eventually(t, func() error {
		_, err := os.Stat(filepath.Join(r.dir, "sent"))
		return err
	})
	if sample, _ := r.sample(); sample.SocketsHidden || sample.Traffic != (activity.Traffic{}) {
		t.Errorf("the sample is %+v", sample)
	}
}
