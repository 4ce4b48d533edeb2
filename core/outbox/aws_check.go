package outbox

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxAttributeName = 256

var (
	attributeName     = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)
	reservedAttribute = regexp.MustCompile(`(?i)^(aws|amazon)\.`)
)

// checkForAWS holds a topic to the rules of a queue as well, because SNS accepts
// some messages that it then cannot hand to one.
func checkForAWS(m *pendingMessage) error {
	if len(m.Body) == 0 {
		return errors.New("the message is empty")
	}
	if !utf8.Valid(m.Body) {
		return errors.New("the message is not valid UTF-8")
	}
	if i := bytes.IndexFunc(m.Body, forbidden); i >= 0 {
		r, _ := utf8.DecodeRune(m.Body[i:])
		return fmt.Errorf("the message holds the character %U, which SQS forbids", r)
	}
	for name, value := range m.Attributes {
		if err := checkAttribute(name, value); err != nil {
			return fmt.Errorf("the attribute %q %w", name, err)
		}
	}
	return nil
}

func checkAttribute(name, value string) error {
	switch {
	case len(name) > maxAttributeName || !attributeName.MatchString(name) || reservedAttribute.MatchString(name):
		return errors.New("has a name that AWS forbids")
	case value == "":
		return errors.New("is empty")
	case !utf8.ValidString(value):
		return errors.New("is not valid UTF-8")
	case strings.ContainsFunc(value, func(r rune) bool { return unicode.IsControl(r) || forbidden(r) }):
		return fmt.Errorf("holds a control character: %+q", value)
	}
	return nil
}

func forbidden(r rune) bool {
	return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF
}

func attributeBytes(attributes map[string]string) (size int) {
	for name, value := range attributes {
		size += len(name) + len(attributeType) + len(value)
	}
	return size
}
