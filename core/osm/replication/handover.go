package replication

import (
	"context"
	"time"
)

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
