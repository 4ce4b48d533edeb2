package fault

import (
	"fmt"
	"log/slog"
	"runtime/debug"
)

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
