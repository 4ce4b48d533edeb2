package handlers

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"

	"freshet/core/extract"
	"freshet/core/fault"
)

// baseline holds a digest of each field as a form showed it. With it, a change leaves
// alone what the user did not touch, and never replaces a value that they did not see.
type baseline struct{ url.Values }

func baselineOf(shown fields) baseline {
	b := baseline{url.Values{}}
	for name := range shown {
		b.Set(name, digest(shown.text(name)))
	}
	return b
}

func digest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

// touched returns the fields that are not as the form showed them.
func (b baseline) touched(typed fields) fields {
	typed = maps.Clone(typed)
	maps.DeleteFunc(typed, func(name string, _ *string) bool { return b.Get(name) == digest(typed.text(name)) })
	return typed
}

// staleError refuses to replace a value that was set after the form was opened.
type staleError struct {
	error
	baseline baseline // with which the same request does replace it
}

func (e *staleError) Unwrap() error { return e.error }

// checkSeen fails unless the form showed a field as it was just before the change.
func (b baseline) checkSeen(name string, before extract.Settings) error {
	values := formValues(before)
	if values[name] == nil || b.Get(name) == digest(values.text(name)) {
		return nil
	}
	seen := baseline{maps.Clone(b.Values)}
	seen.Set(name, digest(values.text(name)))
	return &staleError{fault.Field(name, "someone changed this to %.60q after you opened the form. Nothing was saved; save again to replace their value", values.text(name)), seen}
}
