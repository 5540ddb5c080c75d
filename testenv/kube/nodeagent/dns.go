package main

import (
	"net"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
)

// nameServer is the cluster's DNS. It knows the names that tests listen on, and no others.
type nameServer struct{ addresses sync.Map }

func (s *nameServer) add(name string, address net.IP) {
	s.addresses.Store(name+".", [4]byte(address.To4()))
}

func (s *nameServer) serve(address string) error {
	socket, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	packet := make([]byte, 1500)
	for {
		n, client, err := socket.ReadFrom(packet)
		if err != nil {
			return err
		}
		var query dnsmessage.Message
		if query.Unpack(packet[:n]) != nil || len(query.Questions) != 1 {
			continue
		}
		if answer, err := s.answer(query.ID, query.Questions[0]).Pack(); err == nil {
			_, _ = socket.WriteTo(answer, client)
		}
	}
}

func (s *nameServer) answer(id uint16, question dnsmessage.Question) *dnsmessage.Message {
	answer := &dnsmessage.Message{
		Header:    dnsmessage.Header{ID: id, Response: true, Authoritative: true, RecursionAvailable: true},
		Questions: []dnsmessage.Question{question},
	}
	switch address, known := s.addresses.Load(strings.ToLower(question.Name.String())); {
	case !known:
		answer.RCode = dnsmessage.RCodeNameError
	case question.Type == dnsmessage.TypeA:
		answer.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET},
			Body:   &dnsmessage.AResource{A: address.([4]byte)},
		}}
	}
	return answer
}
