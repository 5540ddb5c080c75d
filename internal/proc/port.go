package proc

import (
	"errors"
	"net"
	"strconv"
	"syscall"

	sockets "github.com/shirou/gopsutil/v3/net"
)

// PortOwner reports whether a server could not listen on that loopback port. pid
// is 0 when the owner is another user's process.
func PortOwner(port int) (pid int, taken bool) {
	listener, err := net.Listen("tcp4", "127.0.0.1:"+strconv.Itoa(port))
	if err == nil {
		listener.Close()
	}
	if !errors.Is(err, syscall.EADDRINUSE) {
		return 0, false
	}
	connections, _ := sockets.ConnectionsWithoutUids("tcp")
	for _, connection := range connections {
		if connection.Status == "LISTEN" && int(connection.Laddr.Port) == port {
			return int(connection.Pid), true
		}
	}
	return 0, true
}
