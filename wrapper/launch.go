package wrapper

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/internal/stdio"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/wrapper/reaper"
	"github.com/clawguest/clawguest/wrapper/signals"
)

// errLauncher means that the launcher failed before it tried to execute the program.
var errLauncher = errors.New("the launcher did not run")

func (o *osProcesses) start(ctx context.Context, l launch) (*child, error) {
	cmd := exec.Command(l.argv[0], l.argv[1:]...)
	if errors.Is(cmd.Err, exec.ErrDot) {
		cmd.Err = nil // a shell would run it
	}
	if _, set := os.LookupEnv("PATH"); !set && cmd.Err != nil {
		cmd.Path, cmd.Err = lookInDefaultPath(l.argv[0])
	}
	if err := errors.Join(cmd.Err, ctx.Err()); err != nil {
		return nil, err
	}
	r := record{Name: l.name, Mark: o.records.newMark(), Since: time.Now()}
	cmd.Env = append([]string{}, o.environ...) // A nil one would mean the guest's own.
	if l.mark {
		cmd.Env = append(cmd.Env, markVariable+"="+r.Mark)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: l.isolate}
	defer l.connect(cmd)()
	c, err := o.startThroughLauncher(ctx, r, cmd)
	if errors.Is(err, errLauncher) && ctx.Err() == nil {
		// The launcher and the witness need a few threads, which a sandbox near its pids limit may not have.
		log.Printf("cannot record %s before it runs, so it is started directly: %v", l.name, err)
		o.close()
		return o.startAndRecord(r, cmd)
	}
	return c, err
}

// lookInDefaultPath finds a program where execvp(3) does if PATH is not set.
func lookInDefaultPath(name string) (string, error) {
	if path, err := exec.LookPath("/bin/" + name); err == nil {
		return path, nil
	}
	return exec.LookPath("/usr/bin/" + name)
}

// startWitness starts the witness of the guest's process group, unless that runs. Without one, the agent gets a signal to the group twice.
func (o *osProcesses) startWitness(ctx context.Context) {
	if o.witness.Load() != nil {
		return
	}
	witness, err := signals.StartWitness(ctx, func(cmd *exec.Cmd) error {
		_, _, err := o.reaper.Start(cmd)
		return err
	})
	if err != nil {
		log.Printf("cannot start the witness of signals: %v", err)
	}
	o.witness.Store(witness)
}

// startAndRecord starts cmd, and then writes its record.
func (o *osProcesses) startAndRecord(r record, cmd *exec.Cmd) (*child, error) {
	id, ended, err := o.reaper.Start(cmd)
	if err != nil {
		return nil, err
	}
	_ = cmd.Process.Release() // frees a descriptor; the reaper does the waiting
	r.ID = id
	if r.Name != report.Agent {
		if err := id.SetLimit(markLimit, r.limitMark()); err != nil {
			log.Printf("cannot mark %s, so a daemon of its that clears its environment ends with the agent: %v", r.Name, err)
		}
	}
	o.records.put(r)
	c := &child{record: r, done: make(chan struct{}), group: unix.Getpgrp()}
	if cmd.SysProcAttr.Setsid {
		c.group = id.PID
	}
	if stdout, ok := cmd.Stdout.(*os.File); ok {
		c.stdout, _ = stdout.Stat()
	}
	go func() { c.setEnded(<-ended) }()
	return c, nil
}

// startThroughLauncher starts a launcher, records it, and then lets it execute cmd's program.
func (o *osProcesses) startThroughLauncher(ctx context.Context, r record, cmd *exec.Cmd) (*child, error) {
	socket, files, err := launcherFiles()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errLauncher, err)
	}
	defer socket.Close()
	args := launcherArgs{socket: 2 + len(files), records: o.records.path, mark: r.Mark, program: cmd.Path, argv: cmd.Args}
	if r.Name == report.Agent {
		args.ignored, args.blocked = signals.Inherited, signals.InheritedMask()
	}
	c, err := o.startAndRecord(r, &exec.Cmd{
		Path: "/proc/self/exe", Args: args.encode(),
		Env: cmd.Env, Stdin: cmd.Stdin, Stdout: cmd.Stdout, Stderr: cmd.Stderr, ExtraFiles: files, SysProcAttr: cmd.SysProcAttr,
	})
	for _, file := range files {
		file.Close()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errLauncher, err)
	}
	// The witness comes after the fork, so that every signal that it sees has reached the new process too.
	if !cmd.SysProcAttr.Setsid {
		o.startWitness(ctx)
	}
	err = ctx.Err()
	if err == nil {
		err = releaseLauncher(ctx, socket, c)
	}
	if err != nil {
		c.Signal(syscall.SIGKILL)
		o.records.remove(c.record)
		return nil, err
	}
	return c, nil
}

// releaseLauncher tells the launcher to go on, and returns the error of its exec, if any.
func releaseLauncher(ctx context.Context, socket *os.File, c *child) error {
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	// If either call fails, the launcher has ended or ctx has, and the reply is short.
	_, _ = socket.Write([]byte{0})
	reply, _ := io.ReadAll(socket)
	switch len(reply) {
	case 0:
		select {
		case <-ctx.Done():
		case <-c.done:
		}
		// If ctx closed the socket, the program may have started all the same. An exit by signal is
		// also reported as the program's own, since the signal was meant for it.
		if ctx.Err() != nil || c.status.Signaled() {
			return nil
		}
		return fmt.Errorf("%w: %w", errLauncher, reaper.ExitError{Status: c.status})
	case 1:
		return nil
	default:
		return os.NewSyscallError("exec", syscall.Errno(reply[1]))
	}
}

// launcherFiles returns the guest's end of a socket pair, and the launcher's descriptors
// from 3 up. The last is the other end. Those before it are descriptors that the guest
// inherited, which the program must get under the same numbers.
func launcherFiles() (socket *os.File, files []*os.File, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	_ = unix.SetNonblock(pair[0], true) // fails only on a bad descriptor
	for fd := 3; stdio.IsInherited(fd); fd++ {
		duplicate, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			log.Printf("cannot pass on descriptor %d: %v", fd, err)
			break
		}
		files = append(files, os.NewFile(uintptr(duplicate), "inherited"))
	}
	return os.NewFile(uintptr(pair[0]), "launcher"), append(files, os.NewFile(uintptr(pair[1]), "guest")), nil
}
