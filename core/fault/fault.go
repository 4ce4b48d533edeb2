// Package fault marks the errors whose message is meant for the user, and says
// whose fault they are. Any other error is logged and not shown.
package fault

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
)

// Code classes a fault. The web layer maps each code to one HTTP status.
type Code int

// The codes. Internal is the code of every error that is not a fault.
const (
	Internal Code = iota
	Invalid
	Unauthorized
	Forbidden
	NotFound
	Conflict
	TooLarge
	NoSpace
	Unavailable
	TooMany
)

// Error is a failure in words fit for a user.
type Error struct {
	Code  Code
	Field string // the request field at fault, if there is one
	cause error
}

// New returns a fault whose message is formatted as by fmt.Errorf.
func New(code Code, format string, args ...any) error {
	return &Error{Code: code, cause: fmt.Errorf(format, args...)}
}

// Field returns an Invalid fault whose message starts with the field's name.
func Field(name, format string, args ...any) error {
	return &Error{Code: Invalid, Field: name, cause: fmt.Errorf("%s: %w", name, fmt.Errorf(format, args...))}
}

func (e *Error) Error() string { return e.cause.Error() }
func (e *Error) Unwrap() error { return e.cause }

// CodeOf returns the code of the first fault in err's chain.
func CodeOf(err error) Code {
	if fault, ok := errors.AsType[*Error](err); ok {
		return fault.Code
	}
	return Internal
}

// Message returns what a user may know of err.
func Message(err error) string {
	if fault, ok := errors.AsType[*Error](err); ok {
		return fault.Error()
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return "there was no answer in time"
	}
	return "something went wrong"
}

// Recover turns a panic into an error, so that a bug in one piece of work fails
// that work and not the process. Defer it directly, in every goroutine that works
// on stored or fetched data. The stack goes to the log, since users may read the error.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		slog.Error("recovered from a panic", "panic", cause, "stack", string(debug.Stack()))
		*err = fmt.Errorf("internal error: %v", cause)
	}
}

// Guard returns work with its panics turned into errors, to run in a goroutine.
func Guard(work func() error) func() error {
	return func() (err error) {
		defer Recover(&err)
		return work()
	}
}
