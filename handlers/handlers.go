// Package handlers turns HTTP requests into calls of the features, and their
// results into JSON, files and pages. It has a file per resource and no SQL.
//
// A handler relies on package web to have checked who is calling and how large
// the body is, and reports a failure by returning it.
package handlers

import (
	"time"

	"freshet/core/extract"
)

// Extracts answers for OpenStreetMap extracts, which the routes call tasks.
type Extracts struct {
	Site
	Service *extract.Service
}

// outcome is the JSON reply to a request that has nothing else to return.
type outcome struct {
	Status  int    `json:"status"`
	Message string `json:"message"`
}

// nullUnless returns a value for JSON, which is null while it is not known.
func nullUnless[T any](known bool, value T) *T {
	if !known {
		return nil
	}
	return &value
}

func orNull[T comparable](value T) *T {
	var zero T
	return nullUnless(value != zero, value)
}

func date(t time.Time) *time.Time {
	return nullUnless(!t.IsZero(), t.UTC().Truncate(time.Millisecond))
}

// each converts a list. The result is never nil, so that JSON has [] for it.
func each[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}
