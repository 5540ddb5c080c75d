package wrapper

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/report"
)

// errLauncher means that the launcher failed before it tried to execute the program.
var errLauncher = errors.New("the launcher did not run")

func (o osProcesses) start(ctx context.Context, name string, argv []string, connect func(*exec.Cmd)) (*child, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	if errors.Is(cmd.Err, exec.ErrDot) {
		cmd.Err = nil // a shell would run it
	}
	if err := errors.Join(cmd.Err, ctx.Err()); err != nil {
		return nil, err
	}
	r := record{Name: name, Mark: o.records.newMark(), Since: time.Now()}
	cmd.Env = append(slices.Clone(o.environ), markVariable+"="+r.Mark)
	// Its own session keeps it from getting the signals meant for the guest's group.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	connect(cmd)
	c, err := o.startThroughLauncher(ctx, r, cmd)
	if errors.Is(err, errLauncher) && ctx.Err() == nil {
		// The launcher needs a few threads, which a sandbox near its pids limit may not have.
		log.Printf("cannot record %s before it runs, so it is started directly: %v", name, err)
		return o.startAndRecord(r, cmd)
	}
	return c, err
}

// startAndRecord starts cmd, and then writes its record.
func (o osProcesses) startAndRecord(r record, cmd *exec.Cmd) (*child, error) {
	id, ended, err := o.reaper.start(cmd)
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
	c := &child{record: r, done: make(chan struct{})}
	go func() { c.setEnded(<-ended) }()
	return c, nil
}

// startThroughLauncher starts a launcher, records it, and then lets it execute cmd's program.
func (o osProcesses) startThroughLauncher(ctx context.Context, r record, cmd *exec.Cmd) (*child, error) {
	socket, files, err := launcherFiles()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errLauncher, err)
	}
	defer socket.Close()
	c, err := o.startAndRecord(r, &exec.Cmd{
		Path: "/proc/self/exe", Args: append([]string{launcherName, strconv.Itoa(2 + len(files)), o.records.path, cmd.Path}, cmd.Args...),
		Env: cmd.Env, Stdin: cmd.Stdin, Stdout: cmd.Stdout, Stderr: cmd.Stderr, ExtraFiles: files, SysProcAttr: cmd.SysProcAttr,
	})
	for _, file := range files {
		file.Close()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errLauncher, err)
	}
	if err = ctx.Err(); err == nil {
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
		// Once ctx has closed the socket, the program may have run unheard. An exit by signal is
		// also reported as the program's own, since the signal was meant for it.
		if ctx.Err() != nil || c.status.Signaled() {
			return nil
		}
		return fmt.Errorf("%w: %w", errLauncher, exitError{c.status})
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
	for fd := uintptr(3); isInherited(fd); fd++ {
		duplicate, err := unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			log.Printf("cannot pass on descriptor %d: %v", fd, err)
			break
		}
		files = append(files, os.NewFile(uintptr(duplicate), "inherited"))
	}
	return os.NewFile(uintptr(pair[0]), "launcher"), append(files, os.NewFile(uintptr(pair[1]), "guest")), nil
}

// isInherited reports whether fd is open and survives an exec, which none that Go opens does.
func isInherited(fd uintptr) bool {
	flags, err := unix.FcntlInt(fd, unix.F_GETFD, 0)
	return err == nil && flags&unix.FD_CLOEXEC == 0
}
