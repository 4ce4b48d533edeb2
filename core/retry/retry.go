// Package retry decides how long to wait before trying again.
package retry

import (
	"context"
	"time"
)

// Backoff is a wait that doubles with each failure in a row.
type Backoff struct{ First, Longest time.Duration }

// After returns the wait after so many failures, counting from 1.
func (b Backoff) After(failures int) time.Duration {
	wait := b.First
	for ; failures > 1 && wait < b.Longest; failures-- {
		wait *= 2
	}
	return min(wait, b.Longest)
}

// Do runs work up to so many times, for as long as its error is transient.
func (b Backoff) Do(ctx context.Context, tries int, transient func(error) bool, work func() error) error {
	for try := 1; ; try++ {
		if err := work(); err == nil || try == tries || !transient(err) || !Sleep(ctx, b.After(try)) {
			return err
		}
	}
}

// Sleep reports whether the time passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
