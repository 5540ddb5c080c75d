package stdio

import (
	"context"
	"log"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
)

// Files are the guest's own streams.
type Files struct {
	// Stdin is nil to give the agent /dev/null.
	Stdin, Stdout, Stderr *os.File
	// Events says that the agent is known to print events, which must be read even on their way to a terminal.
	Events bool
	// AgentGoesOn, if set, is called when no process has stdout open. If it
	// returns true, the agent has closed that itself, and the reader gets its end of file.
	AgentGoesOn func() bool
	// Lost, if set, is called when relayed output cannot be written for another reason than that its reader has gone.
	Lost func(error)
	// Editor, if set, may change the agent's stdout, which is then relayed even to a file.
	Editor Editor
}

// inherited gives the agent the guest's own streams, or the nearest thing to each that the guest can read.
type inherited struct {
	files Files
	input input
	// outputs holds the output for stdout, and then the one for stderr unless the two are one file.
	outputs []output
	// tap is empty until Tap is called.
	tap atomic.Pointer[Tap]
	// shared says that another run writes to the file that is read back as stdout.
	shared      atomic.Bool
	stopSharing func()

	// mu guards sidecars, which is made for the first of them.
	mu       sync.Mutex
	sidecars output
}

// Inherit connects the agent to the guest's own streams.
func Inherit(files Files) (Tappable, error) {
	s := &inherited{files: files, stopSharing: func() {}}
	s.input.file, s.input.answersByChannel = files.Stdin, IsChannel(files.Stdout) && !sameFile(files.Stdin, files.Stdout)
	stdout, err := s.openStdout()
	if err != nil {
		return nil, err
	}
	s.outputs = []output{stdout}
	if r, relayed := stdout.(*relay); relayed {
		r.setEditor(files.Editor)
	}
	// Two pipes would reorder the lines of `2>&1`. That cannot matter in /dev/null, where stderr could pass for events.
	if sameFile(files.Stdout, files.Stderr) && !isNull(files.Stdout) {
		return s, nil
	}
	stderr, err := s.openOutput(files.Stderr, nil)
	s.outputs = append(s.outputs, stderr)
	return s, err
}

// openOutput reads a file back if it may. It relays to any other file, a pipe, a socket or /dev/null,
// and leaves anything else, such as a terminal, to the process.
func (s *inherited) openOutput(file *os.File, passEnd func() bool) (output, error) {
	switch {
	case canReadBack(file):
		return newFileOutput(file), nil
	case IsChannel(file), isNull(file), fileType(file).IsRegular():
		return newPipeRelay(file, passEnd, s.files.Lost)
	default:
		return direct{file}, nil
	}
}

// openStdout is openOutput, except that it relays events that the guest could not otherwise read.
func (s *inherited) openStdout() (output, error) {
	file := s.files.Stdout
	if fileType(file).IsRegular() {
		shared, stop := announceWriter(file, s.abandonTap)
		s.stopSharing = stop
		if shared {
			s.abandonTap()
		}
	}
	switch {
	case s.files.Events && isTerminal(file):
		return newMirrorTerminal(file, s.files.Lost)
	case s.files.Events && s.shared.Load(), s.files.Editor != nil && fileType(file).IsRegular():
		return newPipeRelay(file, nil, s.files.Lost)
	default:
		return s.openOutput(file, s.passEnd)
	}
}

// passEnd reports whether the reader of stdout should get its end of file now. If that reads stderr too, it releases stderr.
func (s *inherited) passEnd() bool {
	if s.files.AgentGoesOn == nil || !s.files.AgentGoesOn() {
		return false
	}
	if sameFile(s.files.Stdout, s.files.Stderr) {
		ReleaseChannels(s.files.Stderr)
	}
	return true
}

// abandonTap is called when another run turns out to write to the same file as the agent.
func (s *inherited) abandonTap() {
	s.shared.Store(true)
	tap := s.tap.Load()
	if tap == nil {
		return
	}
	if _, readsBack := s.outputs[0].(*fileOutput); readsBack {
		log.Print("another run writes to the same file as the agent, so its turns are not judged")
		(*tap).Abandon()
	}
}

func (s *inherited) Tap(tap Tap) Source {
	for i, o := range s.outputs {
		o.setTap(tap, []func([]byte){tap.Stdout, tap.Stderr}[i])
	}
	s.input.setTap(tap, func() {
		// A relay gives the tap each byte before the reader gets it.
		if file, readsBack := s.outputs[0].(*fileOutput); readsBack {
			file.catchUp()
		}
	})
	s.tap.Store(&tap)
	return s
}

func (s *inherited) CatchUp() {
	for _, o := range slices.Backward(s.outputs) {
		o.catchUp()
	}
}

func (s *inherited) Backlogged() bool { return slices.ContainsFunc(s.outputs, output.backlogged) }

func (s *inherited) AwaitStderr() {
	if stderr, relayed := s.outputs[len(s.outputs)-1].(*relay); relayed {
		stderr.awaitWritten()
	}
}

// Rewind does nothing, since an adopted agent writes to the streams of the guest that started it.
func (*inherited) Rewind(int64) {}

func (s *inherited) ConnectAgent(cmd *exec.Cmd) (release func()) {
	var releases []func()
	var files []*os.File
	for _, o := range s.outputs {
		o.begin()
		file, release := o.connect()
		files, releases = append(files, file), append(releases, release)
	}
	cmd.Stdout, cmd.Stderr = files[0], files[len(files)-1]
	// Where nothing is relayed, the process gets each stream itself, even if the two are one file.
	if files[0] == s.files.Stdout && len(files) == 1 {
		cmd.Stderr = s.files.Stderr
	}
	if tap := s.tap.Load(); tap != nil {
		(*tap).Begin(NoOffset)
	}
	if s.shared.Load() {
		s.abandonTap()
	}
	releases = append(releases, s.input.connect(cmd))
	return func() {
		for _, release := range releases {
			release()
		}
	}
}

// ConnectSidecar sends all that a sidecar prints to the guest's stderr.
func (s *inherited) ConnectSidecar(cmd *exec.Cmd) (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sidecars == nil {
		opened, err := s.openOutput(s.files.Stderr, nil)
		if err != nil {
			log.Printf("the sidecars' output is kept out of post-mortems: %v", err)
			opened = direct{s.files.Stderr}
		}
		s.sidecars = opened
	}
	file, release := s.sidecars.connect()
	cmd.Stdout, cmd.Stderr = file, file
	return release
}

func (s *inherited) Tail() []byte {
	var tails [][]byte
	s.mu.Lock()
	// In a file, the sidecars' output is part of the agent's stderr already.
	if sidecars, relayed := s.sidecars.(*relay); relayed {
		tails = append(tails, sidecars.tail())
	}
	s.mu.Unlock()
	for _, o := range s.outputs {
		tails = append(tails, o.tail())
	}
	return joinTails(tails...)
}

func (s *inherited) Close(ctx context.Context) {
	defer s.stopSharing()
	var closing sync.WaitGroup
	defer closing.Wait()
	closing.Go(s.input.close)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, o := range append(slices.Clone(s.outputs), s.sidecars) {
		if o != nil {
			closing.Go(func() { o.close(ctx) })
		}
	}
}
