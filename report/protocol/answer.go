package protocol

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// Answer is all that a receiver ever sends. delivery.proto says what each field means.
type Answer struct {
	Receipt        *Receipt
	CommandWaiting bool
	SentAtMS       uint64
}

// Receipt acknowledges a delivery. Its refusals are left out, since a guest can do nothing about them.
type Receipt struct {
	Incarnation  string
	Acked        uint64
	RetryAfterMS uint32
	Commands     []Command
	Superseded   bool
	SnapshotSeq  *uint64
	SealedSeq    uint64
}

// Command asks for "retry", "restart" or "stop".
type Command struct{ ID, Action string }

// A field that holds messages is decoded through a function, which says where the next one goes.
type (
	single   func() Message
	repeated func() Message
)

func (a *Answer) targets() Message {
	receipt := func() Message {
		if a.Receipt == nil {
			a.Receipt = &Receipt{}
		}
		return a.Receipt.targets()
	}
	return Message{{1, "receipt", single(receipt)}, {2, "command_waiting", &a.CommandWaiting}, {3, "sent_at_ms", &a.SentAtMS}}
}

func (r *Receipt) targets() Message {
	command := func() Message {
		r.Commands = append(r.Commands, Command{})
		c := &r.Commands[len(r.Commands)-1]
		return Message{{1, "id", &c.ID}, {2, "action", &c.Action}}
	}
	return Message{
		{1, "incarnation", &r.Incarnation},
		{2, "acked", &r.Acked},
		{4, "retry_after_ms", &r.RetryAfterMS},
		{5, "commands", repeated(command)},
		{6, "superseded", &r.Superseded},
		{7, "snapshot_seq", &r.SnapshotSeq},
		{8, "sealed_postmortem_seq", &r.SealedSeq},
	}
}

// AnswerFromProto decodes protobuf, passing over the fields of a newer release.
func AnswerFromProto(data []byte) (answer Answer, err error) {
	err = decodeProto(data, answer.targets())
	return answer, err
}

// AnswerFromJSON decodes JSON, passing over the fields of a newer release.
func AnswerFromJSON(data []byte) (answer Answer, err error) {
	err = decodeJSON(data, answer.targets())
	return answer, err
}

func decodeProto(data []byte, targets Message) error {
	for len(data) > 0 {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			return protowire.ParseError(size)
		}
		_, _, tagSize := protowire.ConsumeTag(data)
		for _, target := range targets {
			if target.number != number {
				continue
			}
			// A field of the wrong kind counts as unknown.
			if value := data[tagSize:size]; kind == protowire.VarintType {
				n, _ := protowire.ConsumeVarint(value)
				target.setNumber(n)
			} else if kind == protowire.BytesType {
				content, _ := protowire.ConsumeBytes(value)
				if err := target.setBytes(content); err != nil {
					return err
				}
			}
		}
		data = data[size:]
	}
	return nil
}

func (f field) setNumber(n uint64) {
	switch to := f.value.(type) {
	case *bool:
		*to = n != 0
	case *uint32:
		*to = uint32(n)
	case *uint64:
		*to = n
	case **uint64:
		*to = &n
	}
}

func (f field) setBytes(content []byte) error {
	switch to := f.value.(type) {
	case *string:
		*to = string(content)
	case single:
		return decodeProto(content, to())
	case repeated:
		return decodeProto(content, to())
	}
	return nil
}

// decodeJSON takes each field by its own name or in camel case, and a number with or without quotes.
func decodeJSON(data []byte, targets Message) error {
	var object map[string]json.RawMessage
	err := json.Unmarshal(data, &object)
	for _, target := range targets {
		value, found := object[target.name]
		if !found {
			value, found = object[camelCase(target.name)]
		}
		if found && string(value) != "null" {
			err = errors.Join(err, target.setJSON(value))
		}
	}
	return err
}

func (f field) setJSON(value json.RawMessage) error {
	switch to := f.value.(type) {
	case *string, *bool:
		return json.Unmarshal(value, to)
	case single:
		return decodeJSON(value, to())
	case repeated:
		var items []json.RawMessage
		err := json.Unmarshal(value, &items)
		for _, item := range items {
			err = errors.Join(err, decodeJSON(item, to()))
		}
		return err
	default:
		n, err := strconv.ParseUint(strings.Trim(string(value), `"`), 10, 64)
		f.setNumber(n)
		return err
	}
}

func camelCase(name string) string {
	words := strings.Split(name, "_")
	for i, word := range words[1:] {
		words[i+1] = strings.ToUpper(word[:1]) + word[1:]
	}
	return strings.Join(words, "")
}
