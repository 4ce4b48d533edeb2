// Package handlers turns HTTP requests into calls of the features, and their
// results into JSON, files and pages. It has a file per resource and no SQL.
//
// Every route is a line of the table in routes.go and routes_accounts.go. A handler relies on package web
// to have applied that line's rules, and reports a failure by returning it. A new
// field of a JSON route also needs its line in requestFields, in openapi.go.
package handlers

import (
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/auth"
	"freshet/core/extract"
	"freshet/core/fault"
)

// Extracts answers for OpenStreetMap extracts, which the routes call tasks.
type Extracts struct {
	Site
	Service *extract.Service
	Users   auth.Users
}

// Statuses gives the HTTP status of each fault that a user may be told of.
var Statuses = map[fault.Code]int{
	fault.Invalid:      http.StatusBadRequest,
	fault.Unauthorized: http.StatusUnauthorized,
	fault.Forbidden:    http.StatusForbidden,
	fault.NotFound:     http.StatusNotFound,
	fault.Conflict:     http.StatusConflict,
	fault.TooLarge:     http.StatusRequestEntityTooLarge,
	fault.NoSpace:      http.StatusInsufficientStorage,
	fault.TooMany:      http.StatusTooManyRequests,
	fault.Unavailable:  http.StatusServiceUnavailable,
}

// outcome is the JSON reply to a request that failed, or has nothing else to return.
type outcome struct {
	Status  int    `json:"status"`
	Message string `json:"message"`
}

// SendOutcome sends a status and a message as JSON.
func SendOutcome(c echo.Context, status int, message string) error {
	return c.JSON(status, outcome{status, message})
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
