package catalyst

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxAhead is how far any timestamp may be ahead of our clock.
const maxAhead = 24 * time.Hour

// likeJavaScript accepts what JSON.parse does. Names are case-sensitive.
var likeJavaScript = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

func decode(text []byte, value any) error {
	return plain(json.Unmarshal(text, value, likeJavaScript))
}

// plain words a decoder's error without Go's types.
func plain(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("it is not valid JSON at byte %d", syntax.ByteOffset)
	}
	wrong, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	subject := "it"
	if wrong.JSONPointer != "" {
		subject = string(wrong.JSONPointer[1:])
	}
	if limit, ok := errors.AsType[tooMany](err); ok {
		return fmt.Errorf("%.80s has %w", subject, limit)
	}
	return fmt.Errorf("%.80s has the wrong type", subject)
}

type tooMany int

func (n tooMany) Error() string { return fmt.Sprintf("more than %d items", int(n)) }

// capped is an array that is refused as soon as it passes its limit, so that a
// file of tiny items cannot take many times its size in memory.
type capped[T any] struct {
	limit int
	items []T // nil if the array is absent
}

func (c *capped[T]) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if in.PeekKind() != '[' {
		return errors.Join(in.SkipValue(), errors.New("not an array"))
	}
	_, err := in.ReadToken()
	for c.items = []T{}; err == nil && in.PeekKind() != ']'; {
		if len(c.items) == c.limit {
			return tooMany(c.limit)
		}
		c.items = append(c.items, *new(T))
		err = json.UnmarshalDecode(in, &c.items[len(c.items)-1])
	}
	if err == nil {
		_, err = in.ReadToken()
	}
	return err
}

// timestamp checks a field that must be a whole number of milliseconds.
func timestamp(name string, value *float64) (int64, error) {
	switch {
	case value == nil:
		return 0, fmt.Errorf("%s is missing", name)
	case *value < 0 || *value != math.Trunc(*value):
		return 0, fmt.Errorf("%s is %v, not a whole number from 0 up", name, *value)
	case *value > float64(time.Now().Add(maxAhead).UnixMilli()):
		return 0, fmt.Errorf("%s is more than a day in the future", name)
	}
	return int64(*value), nil
}
