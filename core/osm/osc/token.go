package osc

import "bytes"

// token is a tag, as slices of the text it was parsed from.
type token struct {
	name       []byte // nil for a comment or the like
	closing    bool   // </name>
	empty      bool   // <name/>
	attributes []attribute
}

type attribute struct{ name, value []byte }

// What parse returns in place of a length.
const (
	incomplete = 0
	malformed  = -1
)

// parse reads the token at the start of text, which is empty or starts with
// '<', and returns its length.
func (t *token) parse(text []byte) int {
	if len(text) < 2 {
		return incomplete
	}
	t.name, t.closing, t.attributes = nil, false, t.attributes[:0]
	start := 1
	switch text[1] {
	case '!', '?':
		return asideLength(text)
	case '/':
		t.closing, start = true, 2
	}
	i := nameEnd(text, start)
	t.name = text[start:i]
	for i = spaceEnd(text, i); i < len(text); i = spaceEnd(text, i) {
		switch {
		case len(t.name) == 0:
			return malformed
		case text[i] == '>':
			t.empty = false
			return i + 1
		case t.closing:
			return malformed
		case text[i] == '/' && i+1 == len(text):
			return incomplete
		case text[i] == '/' && text[i+1] == '>':
			t.empty = true
			return i + 2
		}
		if i = t.parseAttribute(text, i); i <= 0 {
			return i
		}
	}
	return incomplete
}

// parseAttribute reads the attribute at text[start] and returns its end.
func (t *token) parseAttribute(text []byte, start int) int {
	end := nameEnd(text, start)
	equals := spaceEnd(text, end)
	quote := spaceEnd(text, equals+1)
	if quote >= len(text) {
		return incomplete
	}
	if end == start || text[equals] != '=' || text[quote] != '"' && text[quote] != '\'' {
		return malformed
	}
	value := text[quote+1:]
	length := bytes.IndexByte(value, text[quote])
	if length < 0 {
		return incomplete
	}
	t.attributes = append(t.attributes, attribute{text[start:end], value[:length]})
	return quote + length + 2
}

// asides are the brackets of what is not a tag. A DOCTYPE is not among them,
// since it could give the rest another meaning.
var asides = [][2][]byte{
	{[]byte("<?"), []byte("?>")},
	{[]byte("<!--"), []byte("-->")},
	{[]byte("<![CDATA["), []byte("]]>")},
}

func asideLength(text []byte) int {
	for _, brackets := range asides {
		if inner, ok := bytes.CutPrefix(text, brackets[0]); ok {
			if _, after, closed := bytes.Cut(inner, brackets[1]); closed {
				return len(text) - len(after)
			}
			return incomplete
		}
		if bytes.HasPrefix(brackets[0], text) {
			return incomplete
		}
	}
	return malformed
}

var endsName = [256]bool{
	' ': true, '\t': true, '\r': true, '\n': true, '=': true, '/': true, '<': true, '>': true, '"': true, '\'': true,
}

func nameEnd(text []byte, i int) int {
	for i < len(text) && !endsName[text[i]] {
		i++
	}
	return i
}

func spaceEnd(text []byte, i int) int {
	for i < len(text) && isSpace(text[i]) {
		i++
	}
	return i
}

func isSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r') }
