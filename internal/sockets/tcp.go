package sockets

import (
	"encoding/binary"
	"net/netip"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// tcpInfo is INET_DIAG_INFO, the attribute that holds a struct tcp_info.
const tcpInfo = 2

type tcpSocket struct {
	Socket
	inode         uint32
	local, remote netip.AddrPort
}

// tcpRequest returns a struct inet_diag_req_v2.
func tcpRequest(family byte) []byte {
	request := make([]byte, 56)
	request[0], request[1], request[2] = family, unix.IPPROTO_TCP, 1<<(tcpInfo-1)
	native.PutUint32(request[4:], wantedStates)
	return request
}

// parseTCP reads a struct inet_diag_msg and its attributes.
func parseTCP(message []byte) (tcpSocket, bool) {
	const localPort, remotePort, localAddress, remoteAddress, user, inode, size = 4, 6, 8, 24, 64, 68, 72
	if len(message) < size {
		return tcpSocket{}, false
	}
	endpoint := func(address, port int) netip.AddrPort {
		ip := netip.AddrFrom16([16]byte(message[address:])).Unmap()
		if message[0] == unix.AF_INET {
			ip = netip.AddrFrom4([4]byte(message[address:]))
		}
		return netip.AddrPortFrom(ip, binary.BigEndian.Uint16(message[port:]))
	}
	// An older kernel sends a shorter struct, whose missing fields stay zero.
	var info unix.TCPInfo
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&info)), unsafe.Sizeof(info)), attribute(message[size:], tcpInfo))
	return tcpSocket{
		inode: native.Uint32(message[inode:]), local: endpoint(localAddress, localPort), remote: endpoint(remoteAddress, remotePort),
		Socket: Socket{
			Listens: message[1] == listening, User: int(native.Uint32(message[user:])),
			Sent: info.Bytes_acked, Received: info.Bytes_received, Segments: uint64(info.Data_segs_in) + uint64(info.Data_segs_out),
			SinceSent: time.Duration(info.Last_data_sent) * time.Millisecond, SinceReceived: time.Duration(info.Last_data_recv) * time.Millisecond,
		},
	}, true
}

func (t Table) addTCP(all []tcpSocket) {
	ends, listened := map[[2]netip.AddrPort]uint32{}, map[uint16]bool{}
	for _, s := range all {
		ends[[2]netip.AddrPort{s.local, s.remote}] = s.inode
		if s.Listens {
			listened[s.local.Port()] = true
		}
	}
	for _, s := range all {
		s.Outgoing = !listened[s.local.Port()]
		// A connection that has not been accepted yet has no inode.
		if peer := ends[[2]netip.AddrPort{s.remote, s.local}]; peer != 0 {
			s.Peer = name(peer)
		}
		t[name(s.inode)] = s.Socket
	}
}
