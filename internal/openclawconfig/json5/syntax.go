package json5

import "strings"

// node is a value as it is written. Unlike a [Value], it holds every byte of the text.
type node struct {
	// scalar is nil for an object or an array, which has the other fields.
	scalar         *Value
	opener, closer string
	elements       []element
	// tail lies between the last element, or its comma, and the closer.
	tail trivia
}

// element is a member of an object or an item of an array.
type element struct {
	before trivia
	// key is nil in an array. label is the text from the key up to the value, and labelTrivia the trivia within that.
	key         *Value
	label       string
	labelTrivia trivia
	value       *node
	// beforeComma is empty where there is no comma.
	beforeComma trivia
	comma       bool
}

// trivia is white space and comments.
type trivia string

// split returns t up to the end of its last comment, and the white space after that.
// open says that the comment runs to the end of its line, so that a line break must follow.
func (t trivia) split() (comments, space trivia, open bool) {
	p, end := &parser{source: string(t)}, 0
	for p.takeWhile(isSpace); p.rest() != ""; p.takeWhile(isSpace) {
		open = strings.HasPrefix(p.comment(), "//")
		end = p.at
	}
	return t[:end], t[end:], open
}

// indent returns the white space that begins t's last line, and whether t has a line break at all.
func (t trivia) indent() (indent string, broken bool) {
	i := strings.LastIndexAny(string(t), "\r\n")
	line := string(t[i+1:])
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))], i >= 0
}

// The methods below read a text that [Parse] has accepted, and so meet no error.

func (p *parser) trivia() trivia {
	start := p.at
	_ = p.skipSpace()
	return trivia(p.source[start:p.at])
}

func (p *parser) node() *node {
	n := &node{}
	switch {
	case p.take("{"):
		n.opener, n.closer = "{", "}"
	case p.take("["):
		n.opener, n.closer = "[", "]"
	default:
		n.scalar, _ = p.value(0)
		return n
	}
	for n.tail = p.trivia(); !p.take(n.closer); {
		e := element{before: n.tail}
		if start := p.at; n.opener == "{" {
			e.key, _ = p.key()
			e.labelTrivia = p.trivia()
			p.take(":")
			e.labelTrivia += p.trivia()
			e.label = p.source[start:p.at]
		}
		e.value, n.tail = p.node(), p.trivia()
		e.comma = p.take(",")
		if e.comma {
			e.beforeComma, n.tail = n.tail, p.trivia()
		}
		n.elements = append(n.elements, e)
	}
	return n
}

func (n *node) writeTo(out *strings.Builder) {
	out.WriteString(n.scalar.Spelling() + n.opener)
	for _, e := range n.elements {
		out.WriteString(string(e.before) + e.label)
		e.value.writeTo(out)
		if e.comma {
			out.WriteString(string(e.beforeComma) + ",")
		}
	}
	out.WriteString(string(n.tail) + n.closer)
}

// is reports whether n is written as that kind of object or array.
func (n *node) is(kind Kind) bool {
	return kind == Object && n.opener == "{" || kind == Array && n.opener == "["
}

// means reports whether n has the value v.
func (n *node) means(v *Value) bool {
	var text strings.Builder
	n.writeTo(&text)
	parsed, _ := Parse([]byte(text.String()))
	return parsed.Equal(v)
}
