package activity

import (
	"time"

	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/internal/sockets"
)

// maxKeepAlive is the most bytes that a keep-alive takes. Under TLS only its size sets one apart. Anthropic's
// ping has 36 bytes, and at most 38 of framing and encryption. The smallest piece of a reply has over 100.
const maxKeepAlive = 80

// maxHead is the most bytes that are taken for the head of an answer, with no body yet.
const maxHead = 400

// connection is one of the agent's own.
type connection struct {
	sockets.Socket
	// askedAt is the time of its last request. receivedBefore is what it had received at the sample before that.
	askedAt        time.Time
	receivedBefore uint64
}

// measureTraffic follows the agent's outgoing connections.
func (r *round) measureTraffic() {
	r.traffic, r.connections = Traffic{DataAt: r.last.traffic.DataAt, BytesAt: r.last.traffic.BytesAt}, map[string]connection{}
	own := r.socketsOf(r.agent)
	for name, socket := range own {
		// An agent that is a server and its client in one sends itself heartbeats, whatever its turn does.
		if _, toItself := own[socket.Peer]; !socket.Outgoing || socket.Unix || toItself {
			continue
		}
		before := r.last.connections[name]
		c := connection{socket, before.askedAt, before.receivedBefore}
		bytes, at := socket.Sent+socket.Received-before.Sent-before.Received, r.lastByteOf(socket)
		if socket.Segments > before.Segments {
			r.traffic.BytesAt = later(r.traffic.BytesAt, at)
		}
		if bytes > maxKeepAlive*max(socket.Segments-before.Segments, 1) {
			r.traffic.DataAt = later(r.traffic.DataAt, at)
		}
		if socket.Sent-before.Sent > maxKeepAlive {
			c.askedAt, c.receivedBefore = r.at.Add(-socket.SinceSent), before.Received
			if socket.SinceSent < socket.SinceReceived {
				c.receivedBefore = socket.Received
			}
		}
		if socket.Received-c.receivedBefore <= maxHead {
			r.traffic.UnansweredAt = later(r.traffic.UnansweredAt, c.askedAt)
		}
		r.traffic.AskedAt, r.connections[name] = later(r.traffic.AskedAt, c.askedAt), c
	}
}

// lastByte returns when any connection of those processes last carried data, or zero.
func (r *round) lastByte(processes proc.Table) (at time.Time) {
	for _, socket := range r.socketsOf(processes) {
		if !socket.Listens && socket.Segments > 0 {
			at = later(at, r.lastByteOf(socket))
		}
	}
	return at
}

func (r *round) lastByteOf(socket sockets.Socket) time.Time {
	return r.at.Add(-min(socket.SinceSent, socket.SinceReceived))
}

// socketsOf leaves out the standard streams, which may be sockets that the processes were given.
func (r *round) socketsOf(processes proc.Table) sockets.Table {
	open := sockets.Table{}
	for _, p := range processes {
		for fd, name := range r.filesOf(p.ID) {
			if socket, found := r.sockets[name]; found && fd > 2 {
				open[name] = socket
			}
		}
	}
	return open
}
