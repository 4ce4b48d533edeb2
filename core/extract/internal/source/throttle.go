package source

import (
	"context"
	"sync"
	"time"

	"freshet/core/fetch"
	"freshet/core/retry"
)

// A server that answers 403 or 429 is left alone for longer than one that is down.
var turnedAway = retry.Backoff{First: 5 * time.Second, Longest: 10 * time.Minute}

// throttle spares a server that fails. Until a delay has passed, which doubles with
// each failure in a row, every caller gets the last error in place of a new attempt.
type throttle struct {
	mu       sync.Mutex
	err      error
	failures int // in a row
	failed   time.Time
	delay    time.Duration
}

// pending returns the last error while the delay lasts, unless a user has asked
// for another attempt since it.
func (t *throttle) pending(asked time.Time) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if asked.After(t.failed) || time.Since(t.failed) >= t.delay {
		return nil
	}
	return t.err
}

// note records how an attempt that began at a time ended, and returns its error.
func (t *throttle) note(ctx context.Context, began time.Time, err error, longest time.Duration) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	backoff := retry.Backoff{First: time.Second, Longest: longest}
	if fetch.TurnedAway(err) {
		backoff = turnedAway
	}
	switch {
	case err == nil:
		t.err, t.failures, t.delay = nil, 0, 0
	case ctx.Err() == nil && began.After(t.failed): // attempts side by side count as one
		t.failures++
		t.err, t.failed, t.delay = err, time.Now(), backoff.After(t.failures)
	}
	return err
}

// atLeast lengthens the present delay.
func (t *throttle) atLeast(delay time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.delay = max(t.delay, delay)
}
