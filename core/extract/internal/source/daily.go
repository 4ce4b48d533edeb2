package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"freshet/core/disk"
	"freshet/core/fetch"
	"freshet/core/osm"
	"freshet/core/osm/osc"
	"freshet/core/osm/pbf"
	"freshet/core/osm/replication"
)

const (
	patchBytes   = 128 << 20 // of changes gathered before a source is rewritten
	batchObjects = 100_000

	// A 404 may be passing, so it is confirmed before it costs a download.
	confirmAfter = 15 * time.Second
	// Geofabrik's newest file can be 64 hours old. A source much older than that
	// is replaced, whatever is wrong with its diffs, once so many looks have failed.
	overdue      = 4 * 24 * time.Hour
	patientLooks = 6
)

var errDiffsGone = errors.New("the daily diffs no longer reach back to the source")

// MoveForward moves each source of the set forward, if that is due: a region by
// its daily diffs, and the local source by the changes above it. bounds returns
// a box around all extracts.
func (l *Library) MoveForward(ctx context.Context, set Set, bounds func() (osm.Box, error)) (err error) {
	for _, id := range set.IDs() {
		if moveErr := l.moveForward(ctx, id, bounds); moveErr != nil {
			l.Heal(moveErr)
			err = errors.Join(err, fmt.Errorf("move source %s forward: %w", id, moveErr))
		}
	}
	return err
}

func (l *Library) moveForward(ctx context.Context, id string, bounds func() (osm.Box, error)) error {
	s := l.shelf(id)
	if !s.moving.TryLock() {
		return nil
	}
	defer s.moving.Unlock()
	now := time.Now()
	r, ready, err := l.record(ctx, id)
	if !ready || now.Before(s.due) {
		return err
	}
	if err := l.sweep(r, now); err != nil {
		return err
	}
	if id == local {
		if err = l.fold(ctx, r, bounds); err != nil {
			s.due = time.Now().Add(l.cfg.Check)
		}
		return err
	}
	err = l.applyDailies(ctx, r)
	if s.failures++; err == nil {
		s.failures = 0
	}
	gone := errors.Is(err, errDiffsGone)
	confirmed := gone && s.doubted || s.failures > patientLooks && l.overlay.Snapshot().Head.Time.Sub(r.time) > overdue
	s.doubted, s.due = gone, time.Now().Add(max(l.cfg.Check, fetch.RetryAfter(err)))
	switch {
	case confirmed:
		return l.replace(ctx, id, err)
	case gone:
		s.due = time.Now().Add(min(l.cfg.Check, confirmAfter))
		return nil
	case errors.Is(err, ErrRegionGone): // it may come back before it is overdue
		return nil
	}
	return err
}

// replace downloads a source afresh, unless the server has the file that it had.
func (l *Library) replace(ctx context.Context, id string, reason error) error {
	r, _, err := l.record(ctx, id)
	if err != nil {
		return err
	}
	region, err := l.region(ctx, id, false)
	if err != nil {
		return err
	}
	if size, err := l.client.Size(ctx, region.PBF); err == nil && fmt.Sprint(size) == r.origin {
		return reason
	}
	l.log.Info("replacing a source", "source", id, "reason", reason)
	return l.download(ctx, id, func() error { return nil }) // it was afforded when first fetched
}

func (l *Library) applyDailies(ctx context.Context, r record) error {
	feed, head, err := l.dailyFeed(ctx, r.id, false)
	if fetch.Moved(err) {
		feed, head, err = l.dailyFeed(ctx, r.id, true)
	}
	if err != nil || !head.Time.After(r.time) || osm.InFuture(head.Time) && head.Sequence <= r.sequence {
		return err
	}
	if r.sequence == 0 || head.Sequence <= r.sequence {
		return errDiffsGone
	}
	// A region that has moved may count differently.
	if own, err := feed.State(ctx, r.sequence); err == nil && !osm.InFuture(own.Time) && own.Time.Sub(r.time).Abs() > 12*time.Hour {
		return errDiffsGone
	} else if err != nil && !errors.Is(err, fetch.ErrNotFound) {
		return err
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

func (l *Library) dailyFeed(ctx context.Context, id string, freshIndex bool) (*replication.Feed, replication.State, error) {
	region, err := l.region(ctx, id, freshIndex)
	if err == nil && region.Updates == "" {
		err = errors.New("the index names no diffs for it")
	}
	if err != nil {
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
	for reached = from; reached < head && changes.Footprint() < patchBytes; reached++ {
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
	err = osc.Read(body, batchObjects, func(batch osm.Batch) error {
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
	err = l.rewrite(ctx, &record{id: r.id, origin: r.origin}, old.File.Size(), header, func(out *pbf.Writer) error {
		return pbf.Patch(ctx, old.File, changes, out, func(osm.Action, *osm.Block, int) error { return nil })
	})
	if err == nil {
		r, _, err = l.record(ctx, r.id)
	}
	return r, err
}

// rewrite makes and adopts a new generation of about the given size. fill may add to next.
func (l *Library) rewrite(ctx context.Context, next *record, size int64, header pbf.Header, fill func(*pbf.Writer) error) error {
	if err := cmp.Or(l.Reserve(size), disk.MakeDir(l.incoming(next.id))); err != nil {
		return err
	}
	path := filepath.Join(l.incoming(next.id), "moved.osm.pbf")
	err := disk.Write(path, func(file *os.File) error {
		_, err := pbf.Write(file, header, fill)
		return err
	})
	if err != nil {
		return err
	}
	return l.adopt(ctx, *next, path)
}
