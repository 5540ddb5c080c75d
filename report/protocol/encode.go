package protocol

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// Message is a protobuf message, as its fields in order of number. A nil one is absent.
type Message []field

// field has the number and the name that proto/ gives it.
type field struct {
	number protowire.Number
	name   string
	// value is one of the types in [field.isSet]. In a message to be decoded, it points to where the value goes.
	value any
}

// isSet reports whether the field is written at all. A pointer stands for an optional field, whose zero is.
func (f field) isSet() bool {
	switch v := f.value.(type) {
	case string, bool, int64, uint32, uint64:
		return v != "" && v != false && v != int64(0) && v != uint32(0) && v != uint64(0)
	case *int64:
		return v != nil
	case *uint64:
		return v != nil
	case time.Time:
		// JSON can hold no other years.
		return !v.IsZero() && v.UTC().Year() >= 1 && v.UTC().Year() <= 9999
	case Message:
		return v != nil
	case []byte:
		return len(v) > 0
	case []any:
		return len(v) > 0
	case map[string]Message:
		return len(v) > 0
	default:
		panic(fmt.Sprintf("the field %s has the type %T", f.name, v))
	}
}

// Proto encodes the message as protobuf.
func (m Message) Proto() (out []byte) {
	for _, f := range m {
		if f.isSet() {
			out = appendProto(out, f.number, f.value)
		}
	}
	return out
}

// Size is the length of the message as protobuf.
func (m Message) Size() int { return len(m.Proto()) }

func appendProto(out []byte, number protowire.Number, value any) []byte {
	varint := func(v uint64) []byte {
		return protowire.AppendVarint(protowire.AppendTag(out, number, protowire.VarintType), v)
	}
	delimited := func(v []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(out, number, protowire.BytesType), v)
	}
	switch v := value.(type) {
	case bool:
		return varint(protowire.EncodeBool(v))
	case int64:
		return varint(uint64(v))
	case *int64:
		return varint(uint64(*v))
	case uint32:
		return varint(uint64(v))
	case uint64:
		return varint(v)
	case *uint64:
		return varint(*v)
	case string:
		return delimited([]byte(validText(v)))
	case []byte:
		return delimited(v)
	case time.Time:
		return delimited(Message{{1, "seconds", v.Unix()}, {2, "nanos", int64(v.Nanosecond())}}.Proto())
	case Message:
		return delimited(v.Proto())
	case []any:
		for _, item := range v {
			out = appendProto(out, number, item)
		}
	case map[string]Message:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			out = appendProto(out, number, appendProto(appendProto(nil, 1, key), 2, v[key]))
		}
	}
	return out
}

// JSON encodes the message by protobuf's JSON mapping, with the fields' own names.
func (m Message) JSON() []byte {
	out, _ := json.Marshal(jsonValue(m)) // jsonValue gives nothing that can fail
	return out
}

func jsonValue(value any) any {
	switch v := value.(type) {
	case int64:
		return strconv.FormatInt(v, 10)
	case *int64:
		return jsonValue(*v)
	case uint64:
		return strconv.FormatUint(v, 10)
	case *uint64:
		return jsonValue(*v)
	case string:
		return validText(v)
	case time.Time:
		// The fraction has 0, 3, 6 or 9 digits.
		text := v.UTC().Format("2006-01-02T15:04:05.000000000")
		return strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(text, "000"), "000"), ".000") + "Z"
	case Message:
		object := map[string]any{}
		for _, f := range v {
			if f.isSet() {
				object[f.name] = jsonValue(f.value)
			}
		}
		return object
	case []any:
		return list(v, jsonValue)
	case map[string]Message:
		object := map[string]any{}
		for key, item := range v {
			object[validText(key)] = jsonValue(item)
		}
		return object
	default:
		return v
	}
}

// validText repairs what protobuf would refuse: a file's name need not be UTF-8.
func validText(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

// list is the value of a repeated field.
func list[From, To any](items []From, convert func(From) To) []any {
	values := make([]any, len(items))
	for i, item := range items {
		values[i] = convert(item)
	}
	return values
}

// optional is the value of a field that holds a message, or none.
func optional[T any](from *T, convert func(T) Message) Message {
	if from == nil {
		return nil
	}
	return convert(*from)
}
