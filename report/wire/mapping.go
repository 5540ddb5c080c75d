package wire

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
)

// copyFunc copies from into to, which holds its type's zero value.
type copyFunc func(to, from reflect.Value)

// mapping builds the functions that copy a struct of package report to its generated message, or back.
// Fields are matched by their JSON names, which for a generated message are the names in the .proto.
type mapping struct {
	// skipped describes each field that is not copied, because the other side lacks it or
	// gives it another type. A test reads this, so that the two sides cannot drift apart.
	skipped []string
}

var (
	timeType      = reflect.TypeFor[time.Time]()
	timestampType = reflect.TypeFor[*timestamppb.Timestamp]()
)

// copier returns the function that copies between two types, or nil if they do not match.
func (m *mapping) copier(to, from reflect.Type) copyFunc {
	switch {
	case from == timeType && to == timestampType:
		return copyTime
	case from == timestampType && to == timeType:
		return copyTimestamp
	case from.Kind() == reflect.Pointer:
		return m.fromPointer(to, from)
	case to.Kind() == reflect.Pointer:
		return m.toPointer(to, from)
	case kindOf(to) != kindOf(from):
		return nil
	}
	switch kindOf(from) {
	case reflect.Struct:
		return m.structCopier(to, from)
	case reflect.Slice:
		return m.sliceCopier(to, from)
	case reflect.Map:
		return m.mapCopier(to, from)
	case reflect.String:
		// Protobuf refuses a string that is not UTF-8, and a file's name need not be.
		return func(to, from reflect.Value) { to.SetString(strings.ToValidUTF8(from.String(), "\uFFFD")) }
	case reflect.Bool:
		return func(to, from reflect.Value) { to.SetBool(from.Bool()) }
	case reflect.Int64:
		return func(to, from reflect.Value) { to.SetInt(from.Int()) }
	case reflect.Uint64:
		return func(to, from reflect.Value) { to.SetUint(from.Uint()) }
	case reflect.Float64:
		return func(to, from reflect.Value) { to.SetFloat(from.Float()) }
	default:
		return nil
	}
}

// kindOf counts int as int64, since protobuf has no int.
func kindOf(t reflect.Type) reflect.Kind {
	if t.Kind() == reflect.Int {
		return reflect.Int64
	}
	return t.Kind()
}

func (m *mapping) fromPointer(to, from reflect.Type) copyFunc {
	copyValue := m.copier(to, from.Elem())
	if copyValue == nil {
		return nil
	}
	return func(to, from reflect.Value) {
		if !from.IsNil() {
			copyValue(to, from.Elem())
		}
	}
}

func (m *mapping) toPointer(to, from reflect.Type) copyFunc {
	valueType := to.Elem()
	copyValue := m.copier(valueType, from)
	if copyValue == nil {
		return nil
	}
	return func(to, from reflect.Value) {
		to.Set(reflect.New(valueType))
		copyValue(to.Elem(), from)
	}
}

func (m *mapping) structCopier(to, from reflect.Type) copyFunc {
	type field struct {
		to, from int
		copy     copyFunc
	}
	var fields []field
	targets := fieldsByName(to)
	for name, source := range fieldsByName(from) {
		target, found := targets[name]
		if !found {
			m.skipped = append(m.skipped, fmt.Sprintf("%v has the field %s, and %v does not", from, name, to))
			continue
		}
		copyField := m.copier(target.Type, source.Type)
		if copyField == nil {
			m.skipped = append(m.skipped, fmt.Sprintf("%s is %v in %v, and %v in %v", name, source.Type, from, target.Type, to))
			continue
		}
		fields = append(fields, field{target.Index[0], source.Index[0], copyField})
	}
	return func(to, from reflect.Value) {
		for _, f := range fields {
			f.copy(to.Field(f.to), from.Field(f.from))
		}
	}
}

// fieldsByName returns the fields of a struct that JSON would hold, by their names there.
func fieldsByName(t reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for i := range t.NumField() {
		field := t.Field(i)
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" {
			name = field.Name
		}
		if field.IsExported() && name != "-" {
			fields[name] = field
		}
	}
	return fields
}

func (m *mapping) sliceCopier(to, from reflect.Type) copyFunc {
	copyItem := m.copier(to.Elem(), from.Elem())
	if copyItem == nil {
		return nil
	}
	return func(to, from reflect.Value) {
		to.Grow(from.Len())
		to.SetLen(from.Len())
		for i := range from.Len() {
			copyItem(to.Index(i), from.Index(i))
		}
	}
}

func (m *mapping) mapCopier(to, from reflect.Type) copyFunc {
	keyType, itemType := to.Key(), to.Elem()
	copyKey, copyItem := m.copier(keyType, from.Key()), m.copier(itemType, from.Elem())
	if copyKey == nil || copyItem == nil {
		return nil
	}
	return func(to, from reflect.Value) {
		if from.Len() == 0 {
			return
		}
		to.Set(reflect.MakeMapWithSize(to.Type(), from.Len()))
		for entries := from.MapRange(); entries.Next(); {
			key, item := reflect.New(keyType).Elem(), reflect.New(itemType).Elem()
			copyKey(key, entries.Key())
			copyItem(item, entries.Value())
			to.SetMapIndex(key, item)
		}
	}
}

// copyTime leaves out the zero time, and one outside the years 1 to 9999, which JSON cannot hold.
func copyTime(to, from reflect.Value) {
	at, _ := from.Interface().(time.Time)
	stamp := timestamppb.New(at)
	if !at.IsZero() && stamp.IsValid() {
		to.Set(reflect.ValueOf(stamp))
	}
}

// copyTimestamp leaves the zero time for a stamp that is absent, or that JSON cannot hold.
func copyTimestamp(to, from reflect.Value) {
	stamp, _ := from.Interface().(*timestamppb.Timestamp)
	if stamp.IsValid() {
		to.Set(reflect.ValueOf(stamp.AsTime()))
	}
}
