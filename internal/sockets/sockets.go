// Package sockets lists the TCP and Unix sockets of this network namespace, with their byte counts.
// It asks the kernel's sock_diag interface, which needs no privilege and shows no content.
package sockets

import (
	"encoding/binary"
	"errors"
	"fmt"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Socket is a listener, or one end of a connection that is open or being opened.
type Socket struct {
	Listens bool
	// Outgoing says that this end has called a listener.
	Outgoing bool
	// Unix says that it is a Unix socket, which has none of the counts below.
	Unix bool
	// Peer is the name of the other end, if that is in this namespace.
	Peer string
	// User is the id of the user who made a TCP socket.
	User int

	// Sent and Received count bytes of data, and Segments the packets that carried them.
	Sent, Received, Segments uint64
	// SinceSent and SinceReceived are the times since the last data.
	SinceSent, SinceReceived time.Duration
}

// Table maps the name that /proc/PID/fd gives a socket, such as "socket:[123]", to that socket.
type Table map[string]Socket

// Read returns an error if the kernel does not show TCP sockets. Unix sockets are left out if it does not show those.
func Read() (Table, error) {
	var connections []tcpSocket
	collect := func(message []byte) {
		if socket, ok := parseTCP(message); ok {
			connections = append(connections, socket)
		}
	}
	if err := dump(tcpRequest(unix.AF_INET), collect); err != nil {
		return nil, fmt.Errorf("cannot list the TCP sockets: %w", err)
	}
	_ = dump(tcpRequest(unix.AF_INET6), collect) // The kernel may have no IPv6.
	table := Table{}
	table.addTCP(connections)

	var local []unixSocket
	_ = dump(unixRequest(), func(message []byte) {
		if socket, ok := parseUnix(message); ok {
			local = append(local, socket)
		}
	})
	table.addUnix(local)
	return table, nil
}

func name(inode uint32) string { return fmt.Sprintf("socket:[%d]", inode) }

var native = binary.NativeEndian

// The states of a socket, which Unix sockets share with TCP.
const established, connecting, listening = 1, 2, 10

const wantedStates = 1<<established | 1<<connecting | 1<<listening

// dump sends a request, and calls each with the body of every answer.
func dump(request []byte, each func(message []byte)) error {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	header, _ := binary.Append(nil, native, unix.NlMsghdr{
		Len: uint32(unix.SizeofNlMsghdr + len(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST | unix.NLM_F_DUMP,
	})
	if _, err := unix.Write(fd, append(header, request...)); err != nil {
		return err
	}
	buffer := make([]byte, 16<<10)
	for {
		// The kernel prepares each answer during the call before, so there is never a reason to wait.
		n, _, err := unix.Recvfrom(fd, buffer, unix.MSG_DONTWAIT)
		if err != nil {
			return err
		}
		messages, err := syscall.ParseNetlinkMessage(buffer[:n])
		if err != nil {
			return err
		}
		for _, m := range messages {
			last := m.Header.Type == unix.NLMSG_DONE
			switch {
			case m.Header.Type == unix.NLMSG_ERROR, last && len(m.Data) >= 4 && native.Uint32(m.Data) != 0:
				return errors.ErrUnsupported
			case last:
				return nil
			}
			each(m.Data)
		}
	}
}

// attribute returns the value of that type from a list of netlink attributes, or nil.
func attribute(list []byte, kind uint16) []byte {
	for len(list) >= unix.SizeofNlAttr {
		length := int(native.Uint16(list))
		if length < unix.SizeofNlAttr || length > len(list) {
			return nil
		}
		if native.Uint16(list[2:]) == kind {
			return list[unix.SizeofNlAttr:length]
		}
		list = list[min((length+3)&^3, len(list)):]
	}
	return nil
}
