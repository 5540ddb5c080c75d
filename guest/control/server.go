package control

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"path/filepath"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/internal/statefile"
	"github.com/clawguest/clawguest/report"
)

// requestTimeout and maxRequestBytes bound what a stuck caller can cost the guest.
const (
	requestTimeout  = 10 * time.Second
	maxRequestBytes = 8 << 20
)

// ErrTaken means that another process has that state folder's socket, or that name.
var ErrTaken = errors.New("another guest listens for this state folder")

// Server is the running guest's end. It is safe for concurrent use.
type Server struct {
	stateDir string
	address  address
	// listener is nil if no socket could be made.
	listener net.Listener
	// closed is closed when the guest has left the folder.
	closed chan struct{}
}

// Claim takes the folder's socket, which keeps out a second guest even while the
// folder and its run lock are deleted. It fails only with [ErrTaken].
func Claim(stateDir string) (*Server, error) {
	name := abstractName(Place(stateDir))
	listener, err := listen(name)
	if errors.Is(err, syscall.EADDRINUSE) {
		if !takenByAnotherUser(name, stateDir) {
			return nil, ErrTaken
		}
		// Callers find this name in the folder.
		name = abstractName(rand.Text())
		listener, err = listen(name)
	}
	if err != nil {
		log.Printf("cannot make the control socket: %v", err)
	}
	return &Server{stateDir, address{addressVersion, name, rand.Text()}, listener, make(chan struct{})}, nil
}

func takenByAnotherUser(name, stateDir string) bool {
	conn, err := new(net.Dialer).DialContext(context.Background(), "unix", name)
	if err != nil {
		return false
	}
	defer conn.Close()
	return !peerOf(conn).mayBeGuestOf(stateDir)
}

// Serve answers requests until Close, and reports whether it can. The caller holds the run lock.
func (s *Server) Serve(handle func(Request) Answer) bool {
	if s.listener != nil {
		go s.accept(handle)
	}
	return s.listener != nil
}

// Restore writes the socket's name in the folder, unless it is there already.
func (s *Server) Restore() {
	if stored, _ := loadAddress(s.stateDir); stored == s.address {
		return
	}
	if err := statefile.Save(filepath.Join(s.stateDir, addressFile), s.address); err != nil {
		log.Printf("cannot store the control socket's name: %v", err)
	}
}

// Close stops listening, and lets every `clawguest stop` return. Call it after giving up the run lock.
func (s *Server) Close() {
	if s.listener != nil {
		s.listener.Close()
	}
	close(s.closed)
}

func (s *Server) accept(handle func(Request) Answer) {
	for {
		conn, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			log.Printf("cannot accept on the control socket: %v", err)
			time.Sleep(100 * time.Millisecond) // out of descriptors, for now
			continue
		}
		go func() {
			defer conn.Close()
			s.answer(conn, handle)
		}()
	}
}

func (s *Server) answer(conn net.Conn, handle func(Request) Answer) {
	caller := peerOf(conn)
	if !caller.isOurUserOrRoot() {
		return
	}
	_ = conn.SetReadDeadline(time.Now().Add(requestTimeout))
	var request Request
	if json.NewDecoder(io.LimitReader(conn, maxRequestBytes)).Decode(&request) != nil {
		return
	}
	hasKey := subtle.ConstantTimeCompare([]byte(request.Key), []byte(s.address.Key)) == 1
	if !hasKey && !caller.mayCommand() || !request.Expires.IsZero() && time.Now().After(request.Expires) {
		return
	}
	answer := handle(request)
	answer.HeldOpen = request.Action == report.ActionStop
	_ = conn.SetWriteDeadline(time.Now().Add(requestTimeout))
	if json.NewEncoder(conn).Encode(answer) == nil && answer.HeldOpen {
		<-s.closed
	}
}
