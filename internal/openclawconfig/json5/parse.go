package json5

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxDepth bounds the stack. No config comes near it.
const maxDepth = 200

const byteOrderMark = '\ufeff'

// SyntaxError says where a document is wrong. It never quotes the document, which holds secrets.
type SyntaxError struct {
	Line, Column int
	Problem      string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Problem)
}

// Parse reads one JSON5 document, or returns a *[SyntaxError]. As in JavaScript, a
// repeated key keeps its first place and its last value. Infinity and NaN are
// refused, since strict JSON cannot hold them.
func Parse(data []byte) (*Value, error) {
	p := &parser{source: strings.TrimPrefix(string(data), string(byteOrderMark))}
	value, err := p.document()
	// A zero byte near the start only explains a failure, since a comment or a string may hold one.
	if err != nil && strings.Contains(p.source[:min(len(p.source), 4)], "\x00") {
		return nil, &SyntaxError{Line: 1, Column: 1, Problem: "the text is not UTF-8; it may be UTF-16"}
	}
	return value, err
}

type parser struct {
	source string
	at     int
}

func (p *parser) document() (*Value, error) {
	value, err := p.value(0)
	if err != nil {
		return nil, err
	}
	if err := p.skipSpace(); err != nil {
		return nil, err
	}
	if p.rest() != "" {
		return nil, p.fail("more text follows the end of the document")
	}
	return value, nil
}

func (p *parser) rest() string { return p.source[p.at:] }

// take moves past prefix, if that comes next.
func (p *parser) take(prefix string) bool {
	found := strings.HasPrefix(p.rest(), prefix)
	if found {
		p.at += len(prefix)
	}
	return found
}

func (p *parser) takeWhile(accept func(rune) bool) string {
	rest := p.rest()
	taken := rest[:len(rest)-len(strings.TrimLeftFunc(rest, accept))]
	p.at += len(taken)
	return taken
}

func (p *parser) fail(problem string) error {
	before := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(p.source[:p.at])
	line := before[strings.LastIndexByte(before, '\n')+1:]
	return &SyntaxError{Line: strings.Count(before, "\n") + 1, Column: utf8.RuneCountInString(line) + 1, Problem: problem}
}

func (p *parser) expected(what string) error {
	if p.rest() == "" {
		return p.fail("the text ends where " + what + " should be")
	}
	return p.fail("expected " + what)
}

func endsLine(r rune) bool { return r == '\n' || r == '\r' || r == '\u2028' || r == '\u2029' }
func isDigit(r rune) bool  { return '0' <= r && r <= '9' }
func isHex(r rune) bool    { return unicode.Is(unicode.ASCII_Hex_Digit, r) }

func isSpace(r rune) bool {
	return endsLine(r) || r == '\t' || r == '\v' || r == '\f' || r == byteOrderMark || unicode.Is(unicode.Zs, r)
}

// skipSpace moves past white space and comments.
func (p *parser) skipSpace() error {
	for p.takeWhile(isSpace); p.comment() != ""; {
		p.takeWhile(isSpace)
	}
	if strings.HasPrefix(p.rest(), "/*") {
		return p.fail("the comment is never closed")
	}
	return nil
}

// comment moves past a whole comment, if one comes next, and returns it.
func (p *parser) comment() string {
	start := p.at
	if p.take("//") {
		p.takeWhile(func(r rune) bool { return !endsLine(r) })
	} else if inside, opened := strings.CutPrefix(p.rest(), "/*"); opened && strings.Contains(inside, "*/") {
		p.at += len("/**/") + strings.Index(inside, "*/")
	}
	return p.source[start:p.at]
}

func (p *parser) value(depth int) (*Value, error) {
	if err := p.skipSpace(); err != nil {
		return nil, err
	}
	switch {
	case depth > maxDepth:
		return nil, p.fail("values are nested too deeply")
	case p.take("{"):
		return p.object(depth)
	case p.take("["):
		return p.array(depth)
	}
	start := p.at
	value, err := p.scalar()
	if err == nil {
		value.spelling = p.source[start:p.at]
	}
	return value, err
}

func (p *parser) scalar() (*Value, error) {
	switch {
	case p.take(`"`):
		return p.quoted('"')
	case p.take("'"):
		return p.quoted('\'')
	case p.take("true"):
		return NewBool(true), nil
	case p.take("false"):
		return NewBool(false), nil
	case p.take("null"):
		return &Value{kind: Null, literal: "null"}, nil
	default:
		return p.number()
	}
}

// list reads elements with commas between them, up to closer.
func (p *parser) list(closer string, element func() error) error {
	for {
		if err := p.skipSpace(); err != nil || p.take(closer) {
			return err
		}
		if err := element(); err != nil {
			return err
		}
		if err := p.skipSpace(); err != nil || p.take(closer) {
			return err
		}
		if !p.take(",") {
			return p.expected("a comma or " + closer)
		}
	}
}

func (p *parser) array(depth int) (*Value, error) {
	array := NewArray()
	return array, p.list("]", func() error {
		item, err := p.value(depth + 1)
		array.items = append(array.items, item)
		return err
	})
}

func (p *parser) object(depth int) (*Value, error) {
	object, places := NewObject(), map[string]int{}
	return object, p.list("}", func() error {
		key, err := p.key()
		if err != nil {
			return err
		}
		if err := p.skipSpace(); err != nil {
			return err
		}
		if !p.take(":") {
			return p.expected("a colon")
		}
		value, err := p.value(depth + 1)
		if place, repeated := places[key.text]; repeated {
			object.members[place].value = value
		} else {
			places[key.text] = len(object.members)
			object.members = append(object.members, member{key, value})
		}
		return err
	})
}

func (p *parser) key() (*Value, error) {
	switch {
	case p.take(`"`):
		return p.quoted('"')
	case p.take("'"):
		return p.quoted('\'')
	}
	start := p.at
	name := p.takeWhile(func(r rune) bool { return r == '\\' || continuesName(r) })
	key, ok := stringOf(name)
	first, _ := utf8.DecodeRuneInString(key.text)
	if !ok || !startsName(first) || strings.TrimLeftFunc(key.text, continuesName) != "" {
		p.at = start
		return nil, p.expected("a key")
	}
	return key, nil
}

func startsName(r rune) bool { return r == '$' || r == '_' || unicode.In(r, unicode.L, unicode.Nl) }

func continuesName(r rune) bool {
	return startsName(r) || r == '\u200c' || r == '\u200d' || unicode.In(r, unicode.Mn, unicode.Mc, unicode.Nd, unicode.Pc)
}
