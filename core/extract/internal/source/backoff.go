package source

import (
	"context"
	"sync"
	"time"

	"freshet/core/fetch"
)

// A server that answers 403 or 429 is left alone for longer than one that is down.
const firstTurnedAway, longestTurnedAway = 5 * time.Second, 10 * time.Minute

// backoff spares a server that fails. Until a delay has passed, which doubles with
// each failure in a row, every caller gets the last error in place of a new attempt.
type backoff struct {
	mu     sync.Mutex
	err    error
	failed time.Time
	delay  time.Duration
}

// pending returns the last error while the delay lasts, unless a user has asked
// for another attempt since it.
func (b *backoff) pending(asked time.Time) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if asked.After(b.failed) || time.Since(b.failed) >= b.delay {
		return nil
	}
	return b.err
}

// note records how an attempt that began at a time ended, and returns its error.
func (b *backoff) note(ctx context.Context, began time.Time, err error, longest time.Duration) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	first := time.Second
	if fetch.TurnedAway(err) {
		first, longest = firstTurnedAway, max(longest, longestTurnedAway)
	}
	switch {
	case err == nil:
		b.err, b.delay = nil, 0
	case ctx.Err() == nil && began.After(b.failed): // attempts side by side count as one
		b.err, b.failed, b.delay = err, time.Now(), min(max(first, 2*b.delay), longest)
	}
	return err
}

// atLeast lengthens the present delay.
func (b *backoff) atLeast(delay time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.delay = max(b.delay, delay)
}
