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
