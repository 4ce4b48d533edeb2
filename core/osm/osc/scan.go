package osc

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"freshet/core/fault"
)

// scanner reads the tags of an XML document, and passes over all between them.
type scanner struct {
	token // the current tag, good until the next one is read

	in     io.Reader
	ended  bool
	buffer []byte
	rest   []byte // the part of buffer not yet scanned
	total  int64  // bytes taken from in
	limit  int64
}

var errCutOff = fault.New(fault.Invalid, "osmChange: the file is cut off")

func newScanner(in io.Reader, limit int64) *scanner {
	return &scanner{in: in, buffer: make([]byte, maxToken), limit: limit}
}

// children calls child at each tag that opens directly within the current
// element. Child must read to the end of that tag's element.
func (s *scanner) children(name string, child func() error) error {
	if s.empty {
		return nil
	}
	for {
		if err := s.next(); err != nil {
			return err
		}
		if s.closing {
			if string(s.name) != name {
				return s.invalid("<%s> is closed by </%.40s>", name, s.name)
			}
			return nil
		}
		if err := child(); err != nil {
			return err
		}
	}
}

// skip reads to the end of the current element.
func (s *scanner) skip() error {
	if s.empty {
		return nil
	}
	for depth := 1; depth > 0; {
		if err := s.next(); err != nil {
			return err
		}
		if s.closing {
			depth--
		} else if !s.empty {
			depth++
		}
	}
	return nil
}

// next moves to the next tag, which must exist.
func (s *scanner) next() error {
	found, err := s.scan()
	if err == nil && !found {
		return errCutOff
	}
	return err
}

// finish reads the rest of the input, which must hold no tag.
func (s *scanner) finish() error {
	found, err := s.scan()
	if found {
		return s.invalid("<%.40s> follows the end of the document", s.name)
	}
	return err
}

func (s *scanner) scan() (found bool, err error) {
	for {
		s.rest = s.rest[indexOrEnd(s.rest, '<'):]
		switch n := s.parse(s.rest); {
		case n == malformed:
			return false, s.invalid("%.40q is not a tag", s.rest)
		case n != incomplete:
			if s.rest = s.rest[n:]; s.name != nil {
				return true, nil
			}
		case !s.ended:
			if err := s.fill(); err != nil {
				return false, err
			}
		case len(s.rest) > 0:
			return false, errCutOff
		default:
			return false, nil
		}
	}
}

// fill tops the buffer up to the brim, so that no token is parsed more than twice.
func (s *scanner) fill() error {
	if len(s.rest) == len(s.buffer) {
		return fault.New(fault.TooLarge, "osmChange: the tag or comment at byte %d is longer than %d KiB", s.offset(), maxToken>>10)
	}
	size := copy(s.buffer, s.rest)
	for size < len(s.buffer) && !s.ended {
		n, err := s.in.Read(s.buffer[size:])
		size, s.total = size+n, s.total+int64(n)
		if s.ended = err == io.EOF; err != nil && !s.ended {
			return unreadable(err)
		}
	}
	s.rest = s.buffer[:size]
	if s.total > s.limit {
		return fault.New(fault.TooLarge, "osmChange: the file unpacks to more than %d MiB", s.limit>>20)
	}
	return nil
}

func (s *scanner) offset() int64 { return s.total - int64(len(s.rest)) }

func (s *scanner) invalid(format string, args ...any) error {
	return fault.New(fault.Invalid, "osmChange: near byte %d: %s", s.offset(), fmt.Sprintf(format, args...))
}

// unreadable words an error of the gzip stream. One that the stream's source
// has classed, such as a broken download, keeps its code.
func unreadable(err error) error {
	code := fault.CodeOf(err)
	if code == fault.Internal && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)) {
		return errCutOff
	}
	return fault.New(cmp.Or(code, fault.Invalid), "osmChange: %w", err)
}

func indexOrEnd(text []byte, c byte) int {
	if i := bytes.IndexByte(text, c); i >= 0 {
		return i
	}
	return len(text)
}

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
