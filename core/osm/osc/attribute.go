package osc

import (
	"bytes"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"freshet/core/osm"
)

// head reads the attributes of a node, way or relation.
func (s *scanner) head(kind osm.Kind, deleted bool) (osm.Head, error) {
	var id, version, timestamp, lon, lat []byte
	for _, a := range s.attributes {
		switch string(a.name) {
		case "id":
			id = a.value
		case "version":
			version = a.value
		case "timestamp":
			timestamp = a.value
		case "lon":
			lon = a.value
		case "lat":
			lat = a.value
		case "visible":
			deleted = deleted || string(a.value) == "false"
		}
	}
	head, ok := osm.Head{Deleted: deleted}, false
	if head.ID, ok = parseInt(id); !ok {
		return head, s.badAttribute("id")
	}
	if head.Version, ok = parseVersion(version); !ok {
		return head, s.badAttribute("version")
	}
	if head.Time, ok = parseTime(timestamp); !ok {
		return head, s.badAttribute("timestamp")
	}
	if kind != osm.Node || deleted {
		return head, nil
	}
	if head.Point.Lon, ok = parseDegrees(lon); !ok {
		return head, s.badAttribute("lon")
	}
	if head.Point.Lat, ok = parseDegrees(lat); !ok {
		return head, s.badAttribute("lat")
	}
	return head, nil
}

// value returns an attribute of the current tag, still escaped, or nil.
func (s *scanner) value(name string) []byte {
	for i := range s.attributes {
		if a := &s.attributes[i]; string(a.name) == name {
			return a.value
		}
	}
	return nil
}

func (s *scanner) badAttribute(name string) error {
	if value := s.value(name); value != nil {
		return s.invalid("<%s> has the invalid %s %.40q", s.name, name, value)
	}
	return s.invalid("<%s> has no %s", s.name, name)
}

func parseKind(text []byte) (osm.Kind, bool) {
	switch string(text) {
	case "node":
		return osm.Node, true
	case "way":
		return osm.Way, true
	case "relation":
		return osm.Relation, true
	}
	return 0, false
}

func parseInt(text []byte) (int64, bool) {
	if n, ok := parseDigits(text); ok {
		return n, true
	}
	n, err := strconv.ParseInt(string(text), 10, 64)
	return n, err == nil
}

// parseDigits reads a number that has no sign and is too short to overflow.
func parseDigits(text []byte) (n int64, ok bool) {
	for _, c := range text {
		if c -= '0'; c > 9 {
			return 0, false
		}
		n = n*10 + int64(c)
	}
	return n, len(text) > 0 && len(text) <= 18
}

func parseVersion(text []byte) (int32, bool) {
	if len(text) == 0 {
		return 0, true
	}
	n, ok := parseDigits(text)
	return int32(n), ok && n <= math.MaxInt32
}

func parseTime(text []byte) (int64, bool) {
	if len(text) == 0 {
		return 0, true
	}
	var t time.Time
	err := t.UnmarshalText(text)
	return t.Unix(), err == nil
}

// parseDegrees rounds to seven decimals, halves away from zero. Like osmium it
// takes any position that a Point can hold, on the globe or not.
func parseDegrees(text []byte) (int32, bool) {
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	whole, decimals, _ := bytes.Cut(digits, []byte("."))
	decimals = decimals[:min(len(decimals), 18)]
	n, wholeOK := parseDigits(whole)
	fraction, fractionOK := parseDigits(decimals)
	if !wholeOK || !fractionOK || n > 999 || len(decimals) == 18 {
		return parseUnusualDegrees(text)
	}
	for range 8 - len(decimals) {
		fraction *= 10
	}
	for range len(decimals) - 8 {
		fraction /= 10
	}
	if n = n*osm.Degree + (fraction+5)/10; negative {
		n = -n
	}
	return int32(n), n == int64(int32(n))
}

// parseUnusualDegrees reads spellings such as "7" and "1.0E-4".
func parseUnusualDegrees(text []byte) (int32, bool) {
	degrees, err := strconv.ParseFloat(string(text), 64)
	n := math.Round(degrees * osm.Degree)
	return int32(n), err == nil && n >= math.MinInt32 && n <= math.MaxInt32
}

// escapes holds what stands for a character in an attribute, if not itself.
var escapes = [utf8.RuneSelf]string{
	'&': "&amp;", '<': "&lt;", '>': "&gt;", '"': "&quot;", '\n': "&#10;", '\r': "&#13;", '\t': "&#9;",
}

// appendEscaped appends text as the value of an attribute in double quotes.
// What XML cannot hold becomes U+FFFD, and the text ends where a reader would
// find it too long: one odd tag must not make a whole diff unreadable.
func appendEscaped(dst, text []byte) []byte {
	for room := maxString; len(text) > 0; {
		r, size := utf8.DecodeRune(text)
		text = text[size:]
		escaped := r < utf8.RuneSelf && escapes[r] != ""
		if !escaped && (r < ' ' || r == 0xFFFE || r == 0xFFFF) {
			r = utf8.RuneError
		}
		if room -= utf8.RuneLen(r); room < 0 {
			break
		}
		if escaped {
			dst = append(dst, escapes[r]...)
		} else {
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst
}

// appendUnescaped appends the text that an attribute's value stands for. As XML
// demands, a literal line end or tab is a space.
func appendUnescaped(dst, value []byte) ([]byte, bool) {
	from := 0
	for i := 0; i < len(value); i++ {
		switch c := value[i]; {
		case c == '&':
			name, _, closed := bytes.Cut(value[i+1:], []byte(";"))
			r, known := entity(name)
			if !closed || !known {
				return dst, false
			}
			dst = utf8.AppendRune(append(dst, value[from:i]...), r)
			i += len(name) + 1
			from = i + 1
		case c < ' ':
			if !isSpace(c) {
				return dst, false
			}
			dst = append(dst, value[from:i]...)
			if from = i + 1; !bytes.HasPrefix(value[i:], []byte("\r\n")) {
				dst = append(dst, ' ')
			}
		}
	}
	return append(dst, value[from:]...), utf8.Valid(value)
}

// entity returns the character that &name; stands for.
func entity(name []byte) (rune, bool) {
	switch string(name) {
	case "amp":
		return '&', true
	case "lt":
		return '<', true
	case "gt":
		return '>', true
	case "quot":
		return '"', true
	case "apos":
		return '\'', true
	}
	digits, numeric := bytes.CutPrefix(name, []byte("#"))
	base := 10
	if hex, ok := bytes.CutPrefix(digits, []byte("x")); ok {
		digits, base = hex, 16
	}
	code, err := strconv.ParseUint(string(digits), base, 31)
	return rune(code), numeric && err == nil && code != 0 && utf8.ValidRune(rune(code))
}
