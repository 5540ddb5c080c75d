package json5

import (
	"slices"
	"strings"
)

// Patch changes text as little as it can to make it hold want, or returns a *[SyntaxError].
//
// No comment is ever dropped, not even one inside a value that goes. A new key or item goes
// last, laid out like its neighbours, and patching it out again restores the text byte for
// byte. Strict JSON stays strict unless want has a scalar that was not read from strict JSON.
// Of a repeated key only the last, which counts, is changed, so deleting it uncovers the one before.
func Patch(text []byte, want *Value) ([]byte, error) {
	if _, err := Parse(text); err != nil {
		return nil, err
	}
	p := &parser{source: string(text)}
	head, root := p.trivia(), p.node()
	style := layout{newline: "\n", step: "  "}
	if strings.Contains(p.source, "\r\n") {
		style.newline = "\r\n"
	}
	if len(root.elements) > 0 {
		if indent, broken := root.elements[0].before.indent(); broken {
			style.step = indent
		}
	}
	root, comments := style.patch(root, want, position{})
	var out strings.Builder
	out.WriteString(string(head + comments))
	root.writeTo(&out)
	out.WriteString(p.rest())
	return []byte(out.String()), nil
}

// layout is how a document breaks and indents its lines.
type layout struct{ newline, step string }

// position says how a value is laid out: on several lines from that indent, or on one.
type position struct {
	indent    string
	multiline bool
}

// patch returns n changed to hold want. If it had to replace n, it also returns the comments that were in it.
func (l layout) patch(n *node, want *Value, at position) (*node, trivia) {
	switch {
	case n.scalar != nil && n.scalar.Equal(want):
	case !n.is(want.Kind()):
		return l.write(want, at), l.join(l.commentsIn(n), "")
	case want.Kind() == Object:
		l.patchObject(n, want)
	default:
		l.patchArray(n, want.Items())
	}
	return n, ""
}

func (l layout) patchElement(e *element, want *Value) {
	var at position
	at.indent, at.multiline = e.before.indent()
	var comments trivia
	e.value, comments = l.patch(e.value, want, at)
	e.before += comments
}

func (l layout) patchObject(n *node, want *Value) {
	seen := map[string]bool{}
	for i := len(n.elements) - 1; i >= 0; i-- {
		key := n.elements[i].key.text
		switch value := want.Get(key); {
		case seen[key]:
		case value == nil:
			l.remove(n, i)
		default:
			l.patchElement(&n.elements[i], value)
		}
		seen[key] = true
	}
	for _, m := range want.members {
		if !seen[m.key.text] {
			l.insert(n, m.key, m.value)
		}
	}
}

// patchArray keeps the items that want begins with, in their order, and appends the rest.
// In a list that keeps its length, an object or an array is taken for the one that was in its place.
func (l layout) patchArray(n *node, want []*Value) {
	sameLength, kept := len(n.elements) == len(want), 0
	for kept < len(n.elements) {
		switch e := &n.elements[kept]; {
		case kept < len(want) && e.value.means(want[kept]):
			kept++
		case sameLength && e.value.is(want[kept].Kind()):
			l.patchElement(e, want[kept])
			kept++
		default:
			l.remove(n, kept)
			sameLength = false
		}
	}
	for _, item := range want[kept:] {
		l.insert(n, nil, item)
	}
}

// insert appends an element. It goes after the last comment, and has a comma if the last element had one.
func (l layout) insert(n *node, key, value *Value) {
	comments, space, open := n.tail.split()
	var at position
	at.indent, at.multiline = space.indent()
	at.indent += l.step
	e, gap := element{key: key}, ""
	if len(n.elements) > 0 {
		last := &n.elements[len(n.elements)-1]
		if indent, broken := last.before.indent(); broken {
			at = position{indent, true}
		}
		e.comma, last.comma, gap = last.comma, true, " "
	}
	at.multiline = at.multiline || open
	if at.multiline {
		gap = l.newline + at.indent
	}
	if key != nil {
		e.label = key.literal + ": "
	}
	e.before, e.value = comments+trivia(gap), l.write(value, at)
	n.elements, n.tail = append(n.elements, e), space
}

// remove is the inverse of insert. It leaves the element's comments in its place.
func (l layout) remove(n *node, i int) {
	gone := n.elements[i]
	n.elements = slices.Delete(n.elements, i, i+1)
	next := &n.tail
	if i < len(n.elements) {
		next = &n.elements[i].before
	}
	*next = l.join(l.commentsOf(gone), *next)
	if !gone.comma && i > 0 {
		last := &n.elements[i-1]
		n.tail, last.beforeComma, last.comma = last.beforeComma+n.tail, "", false
	}
}

// commentsOf returns an element's comments, each with the white space before it.
func (l layout) commentsOf(e element) (comments trivia) {
	for _, part := range []trivia{e.before, e.labelTrivia, l.commentsIn(e.value), e.beforeComma} {
		comments = l.addComments(comments, part)
	}
	return comments
}

func (l layout) commentsIn(n *node) (comments trivia) {
	for _, e := range n.elements {
		comments = l.addComments(comments, l.commentsOf(e))
	}
	return l.addComments(comments, n.tail)
}

func (l layout) addComments(comments, from trivia) trivia {
	if more, _, _ := from.split(); more != "" {
		return l.join(comments, more)
	}
	return comments
}

// join puts next after comments, with a line break between them if the last comment would swallow it.
func (l layout) join(comments, next trivia) trivia {
	if _, _, open := comments.split(); open && strings.IndexFunc(string(next), endsLine) != 0 {
		comments += trivia(l.newline)
	}
	return comments + next
}

// write lays out a value that is new to the document.
func (l layout) write(v *Value, at position) *node {
	n := &node{}
	switch v.Kind() {
	case Object:
		n.opener, n.closer = "{", "}"
	case Array:
		n.opener, n.closer = "[", "]"
	default:
		return &node{scalar: v}
	}
	if at.multiline && len(v.members)+len(v.items) > 0 {
		n.tail = trivia(l.newline + at.indent)
	}
	for _, m := range v.members {
		l.insert(n, m.key, m.value)
	}
	for _, item := range v.items {
		l.insert(n, nil, item)
	}
	return n
}
