package sockets

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/testenv"
)

func nameOf(t *testing.T, socket any) (name string) {
	raw, err := socket.(syscall.Conn).SyscallConn()
	testenv.Must(t, err)
	testenv.Must(t, raw.Control(func(fd uintptr) { name = proc.ID{PID: os.Getpid()}.File(int(fd)) }))
	return name
}

func TestBothEndsOfAConnectionAreListed(t *testing.T) {
	for network, address := range map[string]string{"tcp": "127.0.0.1:0", "unix": filepath.Join(t.TempDir(), "s")} {
		listener, err := net.Listen(network, address)
		testenv.Must(t, err)
		defer listener.Close()
		client, err := net.Dial(network, listener.Addr().String())
		testenv.Must(t, err)
		defer client.Close()
		server, err := listener.Accept()
		testenv.Must(t, err)
		defer server.Close()
		_, err = server.Write(make([]byte, 123))
		testenv.Must(t, err)
		_, err = io.ReadFull(client, make([]byte, 123))
		testenv.Must(t, err)

		table, err := Read()
		testenv.Must(t, err)
		caller := table[nameOf(t, client)]
		if !table[nameOf(t, listener)].Listens || table[nameOf(t, server)].Outgoing || !caller.Outgoing || caller.Peer != nameOf(t, server) {
			t.Errorf("over %s the caller is %+v, and its peer %+v", network, caller, table[nameOf(t, server)])
		}
		if network == "tcp" && (caller.Received != 123 || caller.Segments != 1 || caller.User != os.Getuid()) {
			t.Errorf("the caller has counted %+v", caller)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(make([]byte, 72))
	f.Add(append(make([]byte, 16), 8, 0, 2, 0, 1, 2, 3, 4, 255, 255, 0, 0))
	f.Fuzz(func(t *testing.T, message []byte) {
		_, isTCP := parseTCP(message)
		_, isUnix := parseUnix(message)
		if isTCP && len(message) < 72 || isUnix && len(message) < 16 {
			t.Errorf("%d bytes are taken for a socket", len(message))
		}
	})
}
