package intake

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/clawguest/clawguest/report/wire"
)

// Format is an encoding of deliveries.
type Format struct {
	name string
	// count returns at least the number of messages and entries of lists that decode would make.
	count  func([]byte) int
	decode func([]byte, proto.Message) error
}

// The formats of the two transports.
var (
	JSON     = Format{"JSON", countJSON, wire.DecodeJSON}
	Protobuf = Format{
		"protobuf",
		func(data []byte) int { return countProtobuf(data, (&wire.Delivery{}).ProtoReflect().Descriptor()) },
		proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal,
	}
)

// countJSON counts objects, and the strings that are entries of an array.
func countJSON(data []byte) (parts int) {
	// inArray has a bit for each level that is open, the innermost lowest. Decoding refuses more than 64 levels.
	var inArray uint64
	for i := 0; i < len(data); i++ {
		switch data[i] {
		case '{':
			parts, inArray = parts+1, inArray<<1
		case '[':
			inArray = inArray<<1 | 1
		case '}', ']':
			inArray >>= 1
		case '"':
			parts += int(inArray & 1)
			for i++; i < len(data) && data[i] != '"'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
		}
	}
	return parts
}

// countProtobuf stops at the first error, as decoding does. No message holds one of its own kind, so the recursion is shallow.
func countProtobuf(data []byte, message protoreflect.MessageDescriptor) (parts int) {
	for parts = 1; len(data) > 0; {
		number, kind, length := protowire.ConsumeField(data)
		if length < 0 {
			break
		}
		switch field := message.Fields().ByNumber(number); {
		case field == nil:
		case field.Message() != nil && kind == protowire.BytesType:
			_, _, tag := protowire.ConsumeTag(data)
			body, _ := protowire.ConsumeBytes(data[tag:])
			parts += countProtobuf(body, field.Message())
		case field.IsList():
			parts++
		}
		data = data[length:]
	}
	return parts
}
