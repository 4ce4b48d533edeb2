package replication

import (
	"context"
	"errors"
	"slices"
	"time"

	"freshet/core/fault"
	"freshet/core/fetch"
)

// ErrTooOld matches the error for a time from before the oldest state kept.
var ErrTooOld = errors.New("the feed does not reach back that far")

// maxHole is how many states in a row must be missing to mark the end of what a
// feed keeps.
const maxHole = 8

// Before returns the last state earlier than t, or ErrTooOld.
func (f *Feed) Before(ctx context.Context, t time.Time) (State, error) {
	head, err := f.Head(ctx)
	if err != nil {
		return State{}, err
	}
	state, err := f.search(ctx, head, t)
	if err == nil && !state.Time.Before(t) {
		return State{}, f.tooOld(t, state)
	}
	return state, err
}

func (f *Feed) tooOld(t time.Time, oldest State) error {
	return fault.New(fault.Unavailable, "find %s in %s: %w; it starts at %s",
		t.UTC().Format(time.RFC3339), f, ErrTooOld, oldest.Time.Format(time.RFC3339))
}

// search returns the last state up to high that is earlier than t or, if there
// is none, the oldest.
func (f *Feed) search(ctx context.Context, high State, t time.Time) (State, error) {
	low := high
	for stride := int64(1); !low.Time.Before(t); stride = min(stride*8, maxSequence) {
		older, found, err := f.older(ctx, low.Sequence, stride)
		if err != nil {
			return State{}, err
		}
		if !found {
			return low, nil
		}
		if high, low = low, older; high.Sequence-low.Sequence < stride {
			stride = max((high.Sequence-low.Sequence)/8, 1) // the feed's start is near
		}
	}
	return f.narrow(ctx, low, high, t)
}

// older returns a state below the given one: stride below it if that exists.
func (f *Feed) older(ctx context.Context, sequence, stride int64) (State, bool, error) {
	var candidates []int64
	for back := min(stride, sequence); back > 0; back /= 2 {
		candidates = append(candidates, sequence-back)
	}
	for back := int64(2); back <= min(maxHole, sequence); back++ {
		if !slices.Contains(candidates, sequence-back) {
			candidates = append(candidates, sequence-back)
		}
	}
	return f.first(ctx, candidates)
}

// narrow closes in on t from a state before it and one that is not. It guesses
// from their times, and halves instead whenever a guess gained little.
func (f *Feed) narrow(ctx context.Context, low, high State, t time.Time) (State, error) {
	for poor := 0; high.Sequence-low.Sequence > 1; {
		width, share := high.Sequence-low.Sequence, 0.5
		if poor < 2 {
			share = float64(t.Unix()-low.Time.Unix()) / float64(high.Time.Unix()-low.Time.Unix())
		}
		guess := low.Sequence + min(max(int64(share*float64(width)), 1), width-1)
		state, found, err := f.first(ctx, around(guess, low.Sequence+1, high.Sequence-1))
		if err != nil {
			return State{}, err
		}
		if !found {
			break
		}
		if state.Time.Before(t) {
			low = state
		} else {
			high = state
		}
		if poor++; high.Sequence-low.Sequence <= (width+1)/2 {
			poor = 0
		}
	}
	return low, nil
}

// around lists guess and then sequences ever farther from it, out to both bounds.
func around(guess, first, last int64) []int64 {
	sequences := []int64{guess}
	for distance := int64(1); distance/2 < max(guess-first, last-guess); distance *= 2 {
		if distance/2 < guess-first {
			sequences = append(sequences, max(guess-distance, first))
		}
		if distance/2 < last-guess {
			sequences = append(sequences, min(guess+distance, last))
		}
	}
	return sequences
}

// first returns the first of the states that exists.
func (f *Feed) first(ctx context.Context, sequences []int64) (State, bool, error) {
	for _, sequence := range sequences {
		if state, err := f.State(ctx, sequence); !errors.Is(err, fetch.ErrNotFound) {
			return state, err == nil, err
		}
	}
	return State{}, false, nil
}

// handoverMargin allows for edits that reach the feed later than their time says.
const handoverMargin = time.Hour

// Handover returns the state of f, a planet feed, after which to replay diffs
// onto a source. The source's header gives its own feed (or ""), its sequence
// in that feed, and the time t of its data.
//
// The state is exact if the source's feed names it. Otherwise it is early, and
// the result of the replay is sound only once it has passed t. It is never
// beyond the head, even for a source that is.
func (f *Feed) Handover(ctx context.Context, updatesURL string, sequence int64, t time.Time) (State, error) {
	head, err := f.Head(ctx)
	if err != nil {
		return State{}, err
	}
	if updatesURL != "" {
		state, found, err := f.namedBy(ctx, NewFeed(f.client, updatesURL), sequence, head)
		if err != nil || found && state.Time.Equal(t) {
			return state, err
		}
	}
	state, err := f.search(ctx, head, t.Add(-handoverMargin))
	if err == nil && state.Time.After(t) {
		return State{}, f.tooOld(t, state)
	}
	return state, err
}

// namedBy returns the state of f at which a state of a region's feed was cut.
func (f *Feed) namedBy(ctx context.Context, region *Feed, sequence int64, head State) (State, bool, error) {
	own, found, err := region.first(ctx, []int64{sequence})
	if !found || own.Planet == 0 || own.Planet > head.Sequence {
		return State{}, false, err
	}
	return f.first(ctx, []int64{own.Planet})
}
