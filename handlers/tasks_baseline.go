package handlers

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"strconv"
	"strings"
	"time"

	"freshet/core/extract"
	"freshet/core/fault"
)

// formValues returns the fields of the Edit form as they stand for a task.
func formValues(s extract.Settings) fields {
	var expires, interval string
	if !s.Expires.IsZero() {
		expires = strings.TrimSuffix(s.Expires.Format(time.RFC3339Nano), "T00:00:00Z")
	}
	if s.Interval > 0 {
		interval = strconv.FormatInt(int64(s.Interval.Seconds()), 10)
	}
	return fields{
		"coverage": &s.Coverage, "expirationDate": &expires, "updateInterval": &interval, "strategy": new(string(s.Strategy)), "store": &s.Store,
		"sources": new(strings.Join(s.NamedSources.IDs(), ", ")),
	}
}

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
