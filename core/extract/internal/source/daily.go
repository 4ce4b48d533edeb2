package source

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"freshet/core/cluster"
	"freshet/core/fetch"
	"freshet/core/osm"
	"freshet/core/osm/osc"
	"freshet/core/osm/overlay"
	"freshet/core/osm/pbf"
	"freshet/core/osm/replication"
)

const (
	patchBytes   = 128 << 20 // of changes gathered into one patch
	maxDailies   = 7         // patches above a source, before they are merged into it
	batchObjects = 100_000

	// A 404 may be passing, so it is confirmed before it costs a download.
	confirmAfter = 15 * time.Second
	// Geofabrik's newest file can be 64 hours old. A source much older than that
	// is replaced, whatever is wrong with its diffs, once so many checks have failed.
	overdue       = 4 * 24 * time.Hour
	patientChecks = 6
)

var errDiffsGone = errors.New("the daily diffs no longer reach back to the source")

// Mover moves sources forward in time, so that the overlay stays short. Only the leader uses it.
type Mover struct {
	files      *files
	regions    *Regions
	downloader *Downloader
	installer  *installer
	follower   *Follower
	reader     *Reader
	overlay    *overlay.Overlay
	client     *fetch.Client
	node       *cluster.Node
	log        *slog.Logger
	describe   func(error) string

	checkEvery time.Duration // for a region's daily diffs
	foldAfter  int64         // changes above the local source
}

// MoveForward moves each source of the set forward, if that is due: a region by
// its daily diffs, and the local source by the changes above it. bounds returns
// a box around all extracts.
func (m *Mover) MoveForward(ctx context.Context, set Set, bounds func() (osm.Box, error)) (err error) {
	for _, id := range set.IDs() {
		if moveErr := m.moveForward(ctx, id, bounds); moveErr != nil {
			m.files.dropDamaged(moveErr)
			err = errors.Join(err, fmt.Errorf("move source %s forward: %w", id, moveErr))
		}
	}
	return err
}

func (m *Mover) moveForward(ctx context.Context, id string, bounds func() (osm.Box, error)) error {
	s := m.files.state(id)
	if !s.moving.TryLock() {
		return nil
	}
	defer s.moving.Unlock()
	now := time.Now()
	r, ready, err := m.files.record(ctx, id)
	if !ready || now.Before(s.due) {
		return err
	}
	if err := m.files.sweep(r, now); err != nil {
		return err
	}
	if id == local {
		if err = m.fold(ctx, r, bounds); err != nil {
			s.due = time.Now().Add(m.checkEvery)
		}
		return err
	}
	err = m.applyDailies(ctx, r)
	s.failures++
	if err == nil {
		s.failures = 0
	}
	gone := errors.Is(err, errDiffsGone)
	confirmed := gone && s.diffsGone || s.failures > patientChecks && m.overlay.Snapshot().Head.Time.Sub(r.Time) > overdue
	s.diffsGone, s.due = gone, time.Now().Add(max(m.checkEvery, fetch.RetryAfter(err)))
	noteErr := m.noteDiffs(ctx, id, err)
	switch {
	case confirmed:
		if err = m.replace(ctx, id, err); err == nil {
			noteErr = m.noteDiffs(ctx, id, nil)
		}
	case gone:
		s.due, err = time.Now().Add(min(m.checkEvery, confirmAfter)), nil
	case errors.Is(err, ErrRegionGone): // it may come back before it is overdue
		err = nil
	}
	return errors.Join(err, noteErr)
}

// noteDiffs puts the outcome of a check for daily diffs where every node can see it.
func (m *Mover) noteDiffs(ctx context.Context, id string, outcome error) (err error) {
	if outcome == nil {
		_, err = m.node.DB.Exec(ctx, `UPDATE sources SET diffs_error = '', diffs_failing_since = NULL WHERE id = $1 AND diffs_error <> ''`, id)
	} else if ctx.Err() == nil {
		_, err = m.node.DB.Exec(ctx, `UPDATE sources SET diffs_error = $2, diffs_failing_since = COALESCE(diffs_failing_since, $3) WHERE id = $1`,
			id, m.describe(outcome), time.Now())
	}
	return err
}

// replace downloads a source afresh, unless the server has the file that it had.
func (m *Mover) replace(ctx context.Context, id string, reason error) error {
	r, _, err := m.files.record(ctx, id)
	if err != nil {
		return err
	}
	region, err := m.regions.region(ctx, id, false)
	if err != nil {
		return err
	}
	if size, err := m.client.Size(ctx, region.PBF); err == nil && fmt.Sprint(size) == r.Origin {
		return reason
	}
	m.log.Info("replacing a source", "source", id, "reason", reason)
	return m.downloader.download(ctx, id, func() error { return nil }) // it was afforded when first fetched
}

func (m *Mover) applyDailies(ctx context.Context, r record) error {
	feed, head, err := m.dailyFeed(ctx, r.ID, false)
	if fetch.Moved(err) {
		feed, head, err = m.dailyFeed(ctx, r.ID, true)
	}
	if err != nil || !head.Time.After(r.Time) || osm.InFuture(head.Time) && head.Sequence <= r.Sequence {
		return err
	}
	if r.Sequence == 0 || head.Sequence <= r.Sequence {
		return errDiffsGone
	}
	// A region that has moved may count differently.
	if own, err := feed.State(ctx, r.Sequence); err == nil && !osm.InFuture(own.Time) && own.Time.Sub(r.Time).Abs() > 12*time.Hour {
		return errDiffsGone
	} else if err != nil && !errors.Is(err, fetch.ErrNotFound) {
		return err
	}
	for r.Sequence < head.Sequence {
		changes, reached, readErr := readDailies(ctx, feed, r.Sequence, head.Sequence)
		if reached > r.Sequence {
			if r, err = m.patch(ctx, r, changes, feed, reached); err != nil {
				return err
			}
		}
		if readErr != nil {
			return readErr
		}
	}
	return nil
}

func (m *Mover) dailyFeed(ctx context.Context, id string, freshIndex bool) (*replication.Feed, replication.State, error) {
	region, err := m.regions.region(ctx, id, freshIndex)
	if err == nil && region.Updates == "" {
		err = errors.New("the index names no diffs for it")
	}
	if err != nil {
		return nil, replication.State{}, err
	}
	feed := replication.NewFeed(m.client, region.Updates)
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
		changes = osm.MergeInOrder(append([]osm.Batch{changes}, batches...)...)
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

func (m *Mover) patch(ctx context.Context, r record, changes osm.Batch, feed *replication.Feed, sequence int64) (record, error) {
	state, err := feed.State(ctx, sequence)
	if err != nil {
		return r, err
	}
	// Merging only now has left the extracts a day to take the last patch.
	if len(r.Dailies) >= maxDailies {
		if r, err = m.prepare(ctx, r); err != nil {
			return r, err
		}
	}
	next, header := r, pbf.Header{Time: state.Time, Sequence: sequence, Tombstones: true, Patch: true}
	next.FeedURL = "" // its place in the planet feed is yet to be found
	err = m.installer.rewrite(ctx, &next, int64(changes.Footprint()), header, func(out *pbf.Writer) error {
		return errors.Join(out.Add(changes[osm.Node]), out.Add(changes[osm.Way]), out.Add(changes[osm.Relation]))
	})
	if err == nil {
		r, _, err = m.files.record(ctx, r.ID)
	}
	return r, err
}
