package replication

import (
	"context"
	"errors"
	"strings"
	"time"

	"freshet/core/fetch"
)

const (
	day = 24 * time.Hour

	// A shortcut costs a few dozen requests to plan, and an hour of overlap.
	minShortcut      = 3 * time.Hour
	minShortcutDiffs = 60
	maxSteps         = 100_000 // eleven years of hours

	// seamMargin is the overlap wherever one feed takes over from another. A
	// merged diff ends within a minute or two of its round timestamp.
	seamMargin = 15 * time.Minute
)

// Step is one diff of a feed.
type Step struct {
	Feed     *Feed
	Sequence int64
}

// Shortcut returns daily and hourly diffs, oldest first, that hold every change
// in the minutely diffs after from, up to and including end. They come from
// the feeds beside f, if f's URL ends in /minute.
//
// They also hold changes from before from and after end, though not after to:
// apply them by version, and go on from end. If they would not help there are
// no steps, and end is from.
func (f *Feed) Shortcut(ctx context.Context, from, to State) (steps []Step, end State, err error) {
	parent, minutely := strings.CutSuffix(f.folder, "/minute")
	if !minutely || to.Time.Sub(from.Time) < minShortcut || to.Sequence-from.Sequence < minShortcutDiffs {
		return nil, from, nil
	}
	r := route{reached: from.Time.Add(-seamMargin)}
	err = r.plan(ctx, NewFeed(f.client, parent+"/hour"+f.query), NewFeed(f.client, parent+"/day"+f.query), to.Time)
	if err != nil || len(r.steps) == 0 {
		return nil, from, err
	}
	end, err = f.search(ctx, to, r.reached)
	if err != nil || !end.Time.Before(r.reached) || end.Sequence-from.Sequence <= int64(len(r.steps)) {
		return nil, from, err
	}
	return r.steps, end, nil
}

// route is a run of diffs that leaves nothing out before the time it reached.
type route struct {
	steps   []Step
	reached time.Time
}

// plan takes whole days from the daily feed, and hours before and after them.
func (r *route) plan(ctx context.Context, hours, days *Feed, until time.Time) error {
	if midnight := r.reached.Truncate(day).Add(day); until.Sub(midnight) >= day {
		// One hour more, or the margin would pull in the whole day before.
		if err := r.extend(ctx, hours, midnight.Add(time.Hour)); err != nil {
			return err
		}
		if err := r.extend(ctx, days, until); err != nil {
			return err
		}
	}
	return r.extend(ctx, hours, until)
}

// extend goes as far towards until as the feed's diffs lead, which may be nowhere.
func (r *route) extend(ctx context.Context, feed *Feed, until time.Time) error {
	last, err := feed.Before(ctx, until.Add(time.Second))
	if errors.Is(err, fetch.ErrNotFound) || errors.Is(err, ErrTooOld) {
		return nil
	}
	reached := last.Time.Add(-seamMargin)
	if err != nil || !reached.After(r.reached) {
		return err
	}
	start, err := feed.search(ctx, last, r.reached)
	if err != nil || !start.Time.Before(r.reached) || last.Sequence-start.Sequence > maxSteps {
		return err
	}
	if n := len(r.steps); n > 0 && r.steps[n-1].Feed == feed {
		start.Sequence = r.steps[n-1].Sequence // a feed has no seam with itself
	}
	for sequence := start.Sequence + 1; sequence <= last.Sequence; sequence++ {
		r.steps = append(r.steps, Step{feed, sequence})
	}
	r.reached = reached
	return nil
}
