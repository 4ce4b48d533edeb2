package extract

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"

	"freshet/core/fault"
)

// Baseline holds a digest of each field as a form showed it. With it, a change leaves
// alone what the user did not touch, and never replaces a value that they did not see.
type Baseline url.Values

// editable returns the fields that the form has, by their names in a request.
func (r *Request) editable() map[string]**string {
	return map[string]**string{
		"coverage": &r.Coverage, "expirationDate": &r.Expiration, "updateInterval": &r.Interval, "strategy": &r.Strategy, "store": &r.Store,
		"sources": &r.Sources,
	}
}

// BaselineOf returns the baseline of a form that is filled in with r.
func BaselineOf(r Request) Baseline {
	b := Baseline{}
	for name, field := range r.editable() {
		b[name] = []string{fmt.Sprintf("%.8x", sha256.Sum256([]byte(text(*field))))}
	}
	return b
}

// ParseBaseline reads what String wrote. A field that it lacks counts as never seen.
func ParseBaseline(text string) Baseline {
	values, _ := url.ParseQuery(text) // it keeps the pairs that it can read
	return Baseline(values)
}

func (b Baseline) String() string { return url.Values(b).Encode() }

func (b Baseline) agrees(other Baseline, name string) bool {
	return url.Values(b).Get(name) == url.Values(other).Get(name)
}

// touched returns r without the fields that are as the form showed them.
func (b Baseline) touched(r Request) Request {
	typed := BaselineOf(r)
	for name, field := range r.editable() {
		if b.agrees(typed, name) {
			*field = nil
		}
	}
	return r
}

// StaleError refuses to replace a value that was set after the form was opened.
type StaleError struct {
	error
	Baseline Baseline // with which the same request does replace it
}

func (e *StaleError) Unwrap() error { return e.error }

// checkSeen fails unless the form showed the named field as it is in current.
func (b Baseline) checkSeen(current Request, name string) error {
	field, inForm := current.editable()[name]
	now := BaselineOf(current)
	if b == nil || !inForm || b.agrees(now, name) {
		return nil
	}
	seen := maps.Clone(b)
	seen[name] = now[name]
	return &StaleError{fault.Field(name, "someone changed this to %.60q after you opened the form. Nothing was saved; save again to replace their value", text(*field)), seen}
}
