package filter

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// expression is [types/]keys[=values] or [types/]keys!=values.
type expression struct {
	text       string
	kinds      [3]bool
	areas      bool // closed ways, and multipolygon and boundary relations
	key, value pattern
	negated    bool // the key must be there, with a value that does not match
}

// Osmium would read two expressions on a line as one that matches nothing.
var secondExpression = regexp.MustCompile(`\s[nwra]{1,4}/\S`)

func parseExpression(text string) (e expression, err error) {
	switch {
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return e, errors.New("is not text")
	case secondExpression.MatchString(text):
		return e, errors.New("holds several expressions; give each a line of its own")
	case strings.HasPrefix(text, "-"):
		return e, errors.New("is an option of osmium's, and only expressions are taken")
	case strings.ContainsAny(text[:1], `"'`):
		return e, errors.New("starts with a quotation mark, which only a shell needs")
	}
	types, tag, hasTypes := strings.Cut(text, "/")
	if !hasTypes {
		types, tag = "", text
	}
	types = strings.ToLower(strings.TrimSpace(types))
	if strings.Trim(types, "nwra") != "" {
		return e, errors.New("what comes before the first / must be of the letters n, w, r and a; start with nwr/ if the tag holds a /")
	}
	for kind, letter := range "nwr" {
		e.kinds[kind] = types == "" || strings.ContainsRune(types, letter)
	}
	key, value, hasValue := strings.Cut(tag, "=")
	if hasValue {
		key, e.negated = strings.CutSuffix(key, "!")
	} else {
		value = "*"
	}
	if strings.TrimSpace(key) == "" {
		return e, errors.New("names no key")
	}
	e.text, e.areas, e.key, e.value = tag, strings.Contains(types, "a"), parsePattern(key), parsePattern(value)
	if hasTypes {
		e.text = types + "/" + tag
	}
	return e, nil
}

// pattern tests a key or a value.
type pattern func([]byte) bool

// parsePattern follows osmium, for which *text means that text is anywhere, and a
// comma separates only where there is no star.
func parsePattern(text string) pattern {
	text = strings.Trim(text, " ")
	if rest, found := strings.CutPrefix(text, "*"); found {
		part := []byte(strings.TrimSuffix(rest, "*"))
		return func(s []byte) bool { return bytes.Contains(s, part) }
	}
	if rest, found := strings.CutSuffix(text, "*"); found {
		prefix := []byte(rest)
		return func(s []byte) bool { return bytes.HasPrefix(s, prefix) }
	}
	choices := strings.Split(text, ",")
	for i := range choices {
		choices[i] = strings.Trim(choices[i], " ")
	}
	return func(s []byte) bool {
		return slices.ContainsFunc(choices, func(choice string) bool { return choice == string(s) })
	}
}
