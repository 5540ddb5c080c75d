package receivergrpc

import (
	"encoding/binary"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/clawguest/clawguest/report/receiver/internal/intake"
)

// framedStream is the part of grpc-go's own stream that RecvMsg reads from.
type framedStream interface {
	RecvCompress() string
	ReadMessageHeader(header []byte) error
	Read(bytes int) (mem.BufferSlice, error)
}

// nextMessage waits for the start of a message, and returns its size with a function that reads it. Until that is
// called, flow control keeps the rest at the sender. RecvMsg has no such pause: it would let every stream fill a
// megabyte at once. It serves only where the message is compressed, or grpc-go no longer has these methods.
func nextMessage(stream grpc.ServerStream) (size int, read func() ([]byte, error), err error) {
	framed, ok := grpc.ServerTransportStreamFromContext(stream.Context()).(framedStream)
	if !ok || framed.RecvCompress() != "" && framed.RecvCompress() != encoding.Identity {
		// An empty message keeps every field as unknown, so the bytes can be checked before they are decoded.
		var raw emptypb.Empty
		err := stream.RecvMsg(&raw)
		data := raw.ProtoReflect().GetUnknown()
		return len(data), func() ([]byte, error) { return data, nil }, err
	}
	// The header has a byte that says whether the message is compressed, and then its length.
	header := make([]byte, 5)
	if err := framed.ReadMessageHeader(header); err != nil {
		return 0, nil, err
	}
	size = int(min(binary.BigEndian.Uint32(header[1:]), 1<<30))
	return size, func() ([]byte, error) {
		if header[0] != 0 {
			return nil, fmt.Errorf("%w: it is compressed, and the stream names no compression", intake.ErrMalformed)
		}
		buffers, err := framed.Read(size)
		defer buffers.Free()
		return buffers.Materialize(), err
	}, nil
}
