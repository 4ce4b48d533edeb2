package osc

import (
	"bytes"
	"strconv"
	"unicode/utf8"
)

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
