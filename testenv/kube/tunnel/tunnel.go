// Package tunnel carries many connections over one, between the tests and a node's VM. It is not Go API.
package tunnel

import (
	"io"
	"net"
	"time"

	"github.com/hashicorp/yamux"
)

const (
	// Accepted is the node's answer before a stream becomes a plain connection.
	Accepted = "HTTP/1.1 200 OK\r\n\r\n"
	// DNSAddress is where each node serves the cluster's names.
	DNSAddress = "10.96.0.10"
)

// config has no time limits that a slow machine could exceed.
func config() *yamux.Config {
	c := yamux.DefaultConfig()
	c.EnableKeepAlive, c.ConnectionWriteTimeout, c.StreamOpenTimeout, c.LogOutput = false, time.Hour, 0, io.Discard
	return c
}

// Client returns the end that opens streams.
func Client(link io.ReadWriteCloser) *yamux.Session {
	session, _ := yamux.Client(link, config()) // only a bad config is an error
	return session
}

// Server returns the end that accepts streams, as a listener does.
func Server(link io.ReadWriteCloser) *yamux.Session {
	session, _ := yamux.Server(link, config()) // only a bad config is an error
	return session
}

// Forward joins each connection to a new one from dial, until the listener is closed.
func Forward(listener net.Listener, dial func() (net.Conn, error)) {
	for {
		accepted, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer accepted.Close()
			if dialled, err := dial(); err == nil {
				Join(accepted, dialled)
			}
		}()
	}
}

// Join copies both ways until either connection ends, and then closes both.
func Join(a, b net.Conn) {
	ended := make(chan struct{}, 2)
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		ended <- struct{}{}
	}
	go pass(a, b)
	go pass(b, a)
	<-ended
	_, _ = a.Close(), b.Close()
}
