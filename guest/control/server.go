package control

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"log"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/report"
)

// requestTimeout and maxRequestBytes bound what a stuck caller can cost the guest.
const (
	requestTimeout  = 10 * time.Second
	maxRequestBytes = 8 << 20
)

// ErrTaken means that another guest listens for that state folder.
var ErrTaken = errors.New("another guest listens for this state folder")

// Server is the running guest's end. It is safe for concurrent use.
type Server struct {
	stateDir string
	// abstract is nil if that name could not be had.
	abstract net.Listener
	// released is closed when the guest has let go of the folder.
	released chan struct{}

	mu sync.Mutex
	// handle is nil before Serve and after Close.
	handle   func(Request) Answer
	file     net.Listener
	fileInfo fs.FileInfo
}

// Claim takes the folder's abstract name, which keeps out a second guest even while the
// folder and its run lock are deleted. It fails only with [ErrTaken].
func Claim(stateDir string) (*Server, error) {
	abstract, err := new(net.ListenConfig).Listen(context.Background(), "unix", abstractName(stateDir))
	if errors.Is(err, syscall.EADDRINUSE) && Listens(stateDir) {
		return nil, ErrTaken
	} else if err != nil {
		log.Printf("cannot take the abstract control socket: %v", err)
	}
	return &Server{stateDir: stateDir, abstract: abstract, released: make(chan struct{})}, nil
}

// Serve answers requests until Close. The caller holds the run lock. It fails if it can listen nowhere.
func (s *Server) Serve(handle func(Request) Answer) error {
	s.mu.Lock()
	s.handle = handle
	s.mu.Unlock()
	_, err := s.Restore()
	if s.abstract == nil {
		return err
	}
	go s.accept(s.abstract, handle, peer.mayCommand)
	return nil
}

// Restore makes the socket's file if it is missing or is another's, and reports whether it did.
func (s *Server) Restore() (made bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.handle == nil || s.ownsFile() {
		return false, nil
	}
	err = inFolder(s.stateDir, func(socket string) error {
		_ = os.Remove(socket) // it may not exist
		config := net.ListenConfig{Control: func(_, _ string, conn syscall.RawConn) error {
			// The file takes the socket's mode, so it is never open to others.
			var chmodErr error
			return errors.Join(conn.Control(func(fd uintptr) { chmodErr = syscall.Fchmod(int(fd), 0o600) }), chmodErr)
		}}
		listener, err := config.Listen(context.Background(), "unix", socket)
		if err != nil {
			return err
		}
		listener.(*net.UnixListener).SetUnlinkOnClose(false) // that name is only good inside inFolder
		closeListener(s.file)
		s.file = listener
		s.fileInfo, _ = os.Lstat(socket)
		go s.accept(listener, s.handle, func(peer) bool { return true })
		return nil
	})
	if err != nil {
		log.Printf("cannot make the control socket in %s: %v", s.stateDir, errors.Unwrap(err))
	}
	return err == nil, err
}

func (s *Server) ownsFile() bool {
	info, err := os.Lstat(filepath.Join(s.stateDir, socketName))
	return err == nil && s.fileInfo != nil && os.SameFile(info, s.fileInfo)
}

// Close stops listening. Call it before giving up the run lock, and Release after.
func (s *Server) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ownsFile() {
		_ = os.Remove(filepath.Join(s.stateDir, socketName)) // a stale one does no harm
	}
	closeListener(s.file)
	closeListener(s.abstract)
	s.handle, s.fileInfo = nil, nil
}

// Release lets every `clawguest stop` return.
func (s *Server) Release() { close(s.released) }

func closeListener(listener net.Listener) {
	if listener != nil {
		listener.Close()
	}
}

func (s *Server) accept(listener net.Listener, handle func(Request) Answer, allow func(peer) bool) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			log.Printf("cannot accept on the control socket: %v", err)
			time.Sleep(100 * time.Millisecond) // out of descriptors, for now
			continue
		}
		go func() {
			defer conn.Close()
			if allow(peerOf(conn)) {
				s.answer(conn, handle)
			}
		}()
	}
}

func (s *Server) answer(conn net.Conn, handle func(Request) Answer) {
	_ = conn.SetReadDeadline(time.Now().Add(requestTimeout))
	var request Request
	if json.NewDecoder(io.LimitReader(conn, maxRequestBytes)).Decode(&request) != nil ||
		!request.Expires.IsZero() && time.Now().After(request.Expires) {
		return
	}
	answer := handle(request)
	answer.HeldOpen = request.Action == report.ActionStop
	_ = conn.SetWriteDeadline(time.Now().Add(requestTimeout))
	if json.NewEncoder(conn).Encode(answer) == nil && answer.HeldOpen {
		<-s.released
	}
}
