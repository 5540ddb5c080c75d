package sockets

import "golang.org/x/sys/unix"

type unixSocket struct {
	inode, peer uint32
	// named is true of a listener and of the connections that it has accepted.
	named, listens bool
}

// unixRequest returns a struct unix_diag_req.
func unixRequest() []byte {
	const showName, showPeer = 1, 4
	request := make([]byte, 24)
	request[0] = unix.AF_UNIX
	native.PutUint32(request[4:], wantedStates)
	native.PutUint32(request[12:], showName|showPeer)
	return request
}

// parseUnix reads a struct unix_diag_msg and its attributes. It skips datagram sockets, such as a log's, which nobody waits on.
func parseUnix(message []byte) (unixSocket, bool) {
	const nameAttribute, peerAttribute, size = 0, 2, 16
	if len(message) < size || message[1] == unix.SOCK_DGRAM {
		return unixSocket{}, false
	}
	s := unixSocket{inode: native.Uint32(message[4:]), named: attribute(message[size:], nameAttribute) != nil, listens: message[2] == listening}
	if peer := attribute(message[size:], peerAttribute); len(peer) == 4 {
		s.peer = native.Uint32(peer)
	}
	return s, true
}

// addUnix leaves out socket pairs, which programs use as pipes.
func (t Table) addUnix(all []unixSocket) {
	named := map[uint32]bool{}
	for _, s := range all {
		named[s.inode] = s.named
	}
	for _, s := range all {
		peerIsNamed, peerIsHere := named[s.peer]
		switch {
		case s.named:
			t[name(s.inode)] = Socket{Unix: true, Listens: s.listens}
		case peerIsNamed, !peerIsHere && s.peer != 0:
			t[name(s.inode)] = Socket{Unix: true, Outgoing: true, Peer: name(s.peer)}
		}
	}
}
