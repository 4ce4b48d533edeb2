package source

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"freshet/core/disk"
	"freshet/core/fetch"
	"freshet/core/osm"
	"freshet/core/osm/osc"
	"freshet/core/osm/pbf"
	"freshet/core/osm/replication"
)

// patchObjects is how many changes are gathered before a source is rewritten.
const patchObjects = 1_000_000

var errDiffsGone = errors.New("the daily diffs no longer reach back to the source")

// MoveForward moves each source of the sets forward, if that is due: a region by
// its daily diffs, and the local source by the changes above it. bounds returns
// a box around all extracts. One call at a time may run.
func (l *Library) MoveForward(ctx context.Context, sets []Set, bounds func() (osm.Box, error)) (err error) {
	for id := range idsOf(sets) {
		if moveErr := l.moveForward(ctx, id, bounds); moveErr != nil {
			err = errors.Join(err, fmt.Errorf("move source %s forward: %w", id, moveErr))
		}
	}
	return err
}

func idsOf(sets []Set) map[string]bool {
	ids := map[string]bool{}
	for _, set := range sets {
		for _, id := range set.IDs() {
			ids[id] = true
		}
	}
	return ids
}

func (l *Library) moveForward(ctx context.Context, id string, bounds func() (osm.Box, error)) error {
	s := l.shelf(id)
	if !s.moving.TryLock() {
		return nil
	}
	defer s.moving.Unlock()
	r, ready, err := l.record(ctx, id)
	if !ready || time.Since(s.checked) < l.cfg.Check {
		return err
	}
	if id == local {
		if err = l.fold(ctx, r, bounds); err != nil {
			s.checked = time.Now()
		}
		return err
	}
	s.checked = time.Now()
	if err = l.applyDailies(ctx, r); errors.Is(err, errDiffsGone) {
		l.log.Info("downloading a source afresh", "source", id, "reason", err)
		if r, _, err = l.record(ctx, id); err == nil {
			err = l.download(ctx, r)
		}
	}
	return err
}

func (l *Library) applyDailies(ctx context.Context, r record) error {
	feed, head, err := l.dailyFeed(ctx, r.id, false)
	if errors.Is(err, fetch.ErrNotFound) {
		feed, head, err = l.dailyFeed(ctx, r.id, true)
	}
	if err != nil || !head.Time.After(r.time) {
		return err
	}
	if r.sequence == 0 || head.Sequence <= r.sequence {
		return errDiffsGone
	}
	for r.sequence < head.Sequence {
		changes, reached, readErr := readDailies(ctx, feed, r.sequence, head.Sequence)
		if reached > r.sequence {
			if r, err = l.patch(ctx, r, changes, feed, reached); err != nil {
				return err
			}
		}
		if readErr != nil {
			return readErr
		}
	}
	return nil
}

// dailyFeed returns a zero head for a region that has no feed.
func (l *Library) dailyFeed(ctx context.Context, id string, freshIndex bool) (*replication.Feed, replication.State, error) {
	region, err := l.region(ctx, id, freshIndex)
	if err != nil || region.Updates == "" {
		return nil, replication.State{}, err
	}
	feed := replication.NewFeed(l.client, region.Updates)
	head, err := feed.Head(ctx)
	return feed, head, err
}

// readDailies returns the whole diffs that it could read, even with an error.
// Their deletes keep the old version, so order decides and versions do not.
func readDailies(ctx context.Context, feed *replication.Feed, from, head int64) (changes osm.Batch, reached int64, err error) {
	changes = osm.NewBatch()
	for reached = from; reached < head && changes.Len() < patchObjects; reached++ {
		batches, err := readDiff(ctx, feed, reached+1)
		// The newest diff may only be late; an older one has been removed.
		if errors.Is(err, fetch.ErrNotFound) && reached+1 < head {
			err = errDiffsGone
		}
		if err != nil {
			return changes, reached, err
		}
		changes = osm.Sequel(append([]osm.Batch{changes}, batches...)...)
	}
	return changes, reached, nil
}

func readDiff(ctx context.Context, feed *replication.Feed, sequence int64) (batches []osm.Batch, err error) {
	body, err := feed.Diff(ctx, sequence)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	err = osc.Read(body, patchObjects, func(batch osm.Batch) error {
		batches = append(batches, batch)
		return nil
	})
	return batches, err
}

func (l *Library) patch(ctx context.Context, r record, changes osm.Batch, feed *replication.Feed, sequence int64) (record, error) {
	state, err := feed.State(ctx, sequence)
	if err != nil {
		return r, err
	}
	old, err := l.open(ctx, r)
	if err != nil {
		return r, err
	}
	header := pbf.Header{Bounds: old.File.Header.Bounds, Time: state.Time, Sequence: sequence}
	next := record{id: r.id, generation: r.generation + 1, sequence: sequence}
	return next, l.rewrite(ctx, next, old.File.Size(), header, func(out *pbf.Writer) error {
		return pbf.Patch(ctx, old.File, changes, out, func(osm.Action, *osm.Block, int) error { return nil })
	})
}

// rewrite makes and adopts a new generation of about the given size.
func (l *Library) rewrite(ctx context.Context, next record, size int64, header pbf.Header, fill func(*pbf.Writer) error) error {
	if err := l.Reserve(size); err != nil {
		return err
	}
	err := disk.Write(l.path(next.id, next.generation), func(file *os.File) error {
		_, err := pbf.Write(file, header, fill)
		return err
	})
	if err != nil {
		return err
	}
	return l.adopt(ctx, next)
}
