package overlay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"freshet/core/fetch"
	"freshet/core/osm"
	"freshet/core/osm/replication"
)

const (
	chunkDiffs    = 120  // minutely diffs in one new segment
	shortcutDiffs = 4500 // the same, about three days, when they come as daily and hourly ones
	staleHead     = 10   // diffs by which a cached state.txt may lag
	shortcutPause = 10 * time.Minute
)

// poll is the outcome of asking the feed, which callers close in time share.
type poll struct {
	began time.Time
	head  replication.State
	err   error
}

// Cover adds one segment on the way back to a state, and reports whether more is
// to come. It gives an empty overlay its start.
func (o *Overlay) Cover(ctx context.Context, from replication.State) (more bool, err error) {
	if o.startAt(from).Covers(from.Sequence) {
		return false, nil
	}
	if err := o.backwards.Acquire(ctx, 1); err != nil {
		return false, err
	}
	defer o.backwards.Release(1)
	if now := o.startAt(from); !now.Covers(from.Sequence) {
		err = o.stepBack(ctx, from, now.start)
	}
	return err == nil && !o.Snapshot().Covers(from.Sequence), err
}

func (o *Overlay) startAt(state replication.State) Snapshot {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.current.started() {
		o.current = Snapshot{Head: state, start: state.Sequence}
	}
	return o.current
}

// stepBack adds one segment that ends at start, on the way back to from.
func (o *Overlay) stepBack(ctx context.Context, from replication.State, start int64) error {
	to, err := o.feed.State(ctx, start)
	if err != nil {
		return err
	}
	if o.takeShortcut(ctx, from, to, true) {
		return nil
	}
	first := max(from.Sequence, start-chunkDiffs)
	_, err = o.add(ctx, segment{from: first, to: to}, o.minutes(first, start))
	return err
}

// takeShortcut tries to add a segment from daily and hourly diffs. Minutely ones
// get there too, so a failure only puts the other feeds aside for a while.
func (o *Overlay) takeShortcut(ctx context.Context, from, to replication.State, backwards bool) bool {
	if time.Now().Unix() < o.noShortcutUntil.Load() {
		return false
	}
	s, steps, err := o.planShortcut(ctx, from, to, backwards)
	if err == nil && len(steps) > 0 {
		_, err = o.add(ctx, s, steps)
	}
	if err != nil && ctx.Err() == nil {
		o.noShortcutUntil.Store(time.Now().Add(shortcutPause).Unix())
		o.forget(slices.DeleteFunc(steps, func(step replication.Step) bool { return step.Feed == o.feed }))
	}
	return err == nil && len(steps) > 0
}

// planShortcut covers the part of the way that adjoins the overlay.
func (o *Overlay) planShortcut(ctx context.Context, from, to replication.State, backwards bool) (s segment, steps []replication.Step, err error) {
	if far := to.Sequence-from.Sequence > shortcutDiffs; far && backwards {
		from, err = o.feed.State(ctx, to.Sequence-shortcutDiffs)
	} else if far {
		to, err = o.feed.State(ctx, from.Sequence+shortcutDiffs)
	}
	if err != nil {
		return s, nil, err
	}
	steps, end, err := o.feed.Shortcut(ctx, from, to)
	if backwards && len(steps) > 0 {
		steps, end = append(steps, o.minutes(end.Sequence, to.Sequence)...), to
	}
	return segment{from: from.Sequence, to: end}, steps, err
}

// Advance adds one segment on the way to the feed's head, and reports whether
// more is to come. It asks for the head unless that was done since the given
// time. A diff that cannot be had is an error, and the overlay stops before it.
func (o *Overlay) Advance(ctx context.Context, since time.Time) (more bool, err error) {
	if err := o.forwards.Acquire(ctx, 1); err != nil {
		return false, err
	}
	defer o.forwards.Release(1)
	p := o.lastPoll
	if !p.began.After(since) {
		p = o.poll(ctx)
	}
	if now := o.Snapshot(); p.err == nil && now.Head.Sequence > p.head.Sequence+staleHead {
		p.err = fmt.Errorf("it has gone back from sequence %d to %d", now.Head.Sequence, p.head.Sequence)
	} else if p.err == nil && now.started() && now.Head.Sequence <= p.head.Sequence {
		if p.err = o.amend(ctx, now, p.head); p.err == nil && now.Head.Sequence < p.head.Sequence {
			p.err = o.stepForward(ctx, now.Head, p.head)
		}
		more = p.err == nil && o.Snapshot().Head.Sequence < p.head.Sequence
	}
	if ctx.Err() == nil { // one caller's giving up is no news for the others
		o.lastPoll = p
	}
	return more, p.err
}

func (o *Overlay) poll(ctx context.Context) poll {
	p, last := poll{began: time.Now()}, o.lastPoll.head
	p.head, p.err = o.feed.Head(ctx)
	if p.head.Sequence == last.Sequence && p.head.Time.After(last.Time) {
		o.forget(o.minutes(last.Sequence-1, last.Sequence)) // a copy that is still waiting is outdated
	}
	return p
}

// amend takes the overlay's newest diff again if the feed now gives it a later
// time, which means that it was published again with more edits. That is checked
// once more before the overlay moves past it.
func (o *Overlay) amend(ctx context.Context, now Snapshot, head replication.State) (err error) {
	state := head
	if head.Sequence != now.Head.Sequence {
		if state, err = o.feed.State(ctx, now.Head.Sequence); errors.Is(err, fetch.ErrNotFound) {
			return nil
		}
	}
	if err != nil || !state.Time.After(now.Head.Time) || osm.InFuture(state.Time) {
		return err
	}
	last := segment{from: state.Sequence - 1}
	if n := len(now.segments); n > 0 {
		last = now.segments[n-1]
	}
	last.to = state
	_, err = o.add(ctx, last, o.minutes(state.Sequence-1, state.Sequence))
	return err
}

// stepForward keeps the diffs before one that fails, and returns that failure.
func (o *Overlay) stepForward(ctx context.Context, from, head replication.State) (failure error) {
	if o.takeShortcut(ctx, from, head, false) {
		return nil
	}
	for steps := o.minutes(from.Sequence, min(head.Sequence, from.Sequence+chunkDiffs)); len(steps) > 0; {
		good, err := o.addMinutes(ctx, from.Sequence, steps, head)
		if err == nil {
			break
		}
		failure, steps = cmp.Or(failure, err), steps[:good]
	}
	return failure
}

// addMinutes returns, with an error, how many of the steps may still succeed.
func (o *Overlay) addMinutes(ctx context.Context, from int64, steps []replication.Step, head replication.State) (good int, err error) {
	to := head
	if last := steps[len(steps)-1].Sequence; last != head.Sequence {
		if to, err = o.feed.State(ctx, last); errors.Is(err, fetch.ErrNotFound) {
			return len(steps) - 1, err
		} else if err != nil {
			return 0, err
		}
	}
	return o.add(ctx, segment{from: from, to: to}, steps)
}

func (o *Overlay) minutes(from, to int64) []replication.Step {
	var steps []replication.Step
	for sequence := from + 1; sequence <= to; sequence++ {
		steps = append(steps, replication.Step{Feed: o.feed, Sequence: sequence})
	}
	return steps
}
