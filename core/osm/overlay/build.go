package overlay

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"freshet/core/disk"
	"freshet/core/fault"
	"freshet/core/osm"
	"freshet/core/osm/layer"
	"freshet/core/osm/osc"
	"freshet/core/osm/pbf"
	"freshet/core/osm/replication"
)

const (
	parallelFetches = 4
	maxDiff         = 2 << 30 // gzipped; a day of the planet takes a tenth of it at most
	batchObjects    = 1000    // 16 MB of the longest ways
)

// add makes a segment of the diffs and installs it. If s has a layer, the diffs
// are added to what that holds. With an error it returns how many diffs came
// before the one at fault.
func (o *Overlay) add(ctx context.Context, s segment, steps []replication.Step) (good int, err error) {
	if good, err := o.download(ctx, steps); err != nil {
		return good, err
	}
	sorter := &sorter{dir: o.dir}
	defer sorter.discard()
	if s.layer != nil {
		sorter.below = layer.Stack{s.layer.File}
	}
	for n, step := range steps {
		if err := o.read(ctx, step, sorter); err != nil {
			return n, err
		}
	}
	s.created = s.created.Union(sorter.created)
	if err := o.write(ctx, s, func(out *pbf.Writer) error { return sorter.finish(ctx, out) }); err != nil {
		return 0, err
	}
	o.forget(steps)
	return len(steps), nil
}

func (o *Overlay) forget(steps []replication.Step) {
	for _, step := range steps {
		_ = os.Remove(o.incoming(step)) // or else at the next start
	}
}

// incoming is where a diff waits, so that trouble with another does not cause
// it to be fetched twice.
func (o *Overlay) incoming(step replication.Step) string {
	feed := fnv.New32()
	feed.Write([]byte(step.Feed.String()))
	return filepath.Join(o.dir, fmt.Sprintf("%x-%d.osc.gz", feed.Sum32(), step.Sequence))
}

func (o *Overlay) download(ctx context.Context, steps []replication.Step) (good int, err error) {
	var group errgroup.Group
	var failed atomic.Bool
	group.SetLimit(parallelFetches)
	errs := make([]error, len(steps))
	for n := 0; n < len(steps) && !failed.Load(); n++ {
		group.Go(func() error {
			if errs[n] = o.fetch(ctx, steps[n]); errs[n] != nil {
				failed.Store(true)
			}
			return nil
		})
	}
	_ = group.Wait()
	for n, err := range errs {
		if err != nil {
			return n, fmt.Errorf("waiting for diff %d: %w", steps[n].Sequence, err)
		}
	}
	return len(steps), nil
}

func (o *Overlay) fetch(ctx context.Context, step replication.Step) (err error) {
	defer fault.Recover(&err)
	path := o.incoming(step)
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	body, err := step.Feed.Diff(ctx, step.Sequence)
	if err != nil {
		return err
	}
	defer body.Close()
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, io.LimitReader(body, maxDiff)) // one that is cut there proves unreadable
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(path) // or else when it proves unreadable
	}
	return err
}

func (o *Overlay) read(ctx context.Context, step replication.Step, into *sorter) error {
	file, err := os.Open(o.incoming(step))
	if err != nil {
		return err
	}
	defer file.Close()
	var own error
	err = osc.Read(file, batchObjects, func(batch osm.Batch) error {
		own = errors.Join(ctx.Err(), into.add(batch))
		return own
	})
	if err == nil || own != nil {
		return own
	}
	return errors.Join(fault.New(fault.Unavailable, "waiting for a sound copy of diff %d: %w", step.Sequence, err), os.Remove(file.Name()))
}

// write makes a segment's file and installs it.
func (o *Overlay) write(ctx context.Context, s segment, fill func(*pbf.Writer) error) error {
	header := pbf.Header{Time: s.to.Time, Sequence: s.to.Sequence, FeedURL: o.feedURL, Tombstones: true}
	path := o.path(s)
	err := disk.Write(path, func(file *os.File) error {
		_, err := pbf.Write(file, header, fill)
		return errors.Join(err, os.RemoveAll(path+summarySuffix)) // that of a segment which this one replaces
	})
	if err != nil {
		return err
	}
	if s.layer, err = layer.Open(ctx, path, path+indexSuffix); err == nil {
		err = writeSummary(path, s)
	}
	if err != nil {
		return errors.Join(err, o.remove(s))
	}
	return o.install(s)
}
