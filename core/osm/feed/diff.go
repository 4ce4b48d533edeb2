// Package feed writes and merges the diffs of an extract's own feed.
//
// Unlike the planet's, such a feed can hold one version of an object several
// times, since an unedited object may leave the extract and return. Clients merge
// diffs by version and then by time, and disagree about ties. So each entry must
// beat all earlier entries for its object, and the object in the client's file:
//
//   - A deletion on the planet has the planet's version and time.
//   - An object that leaves keeps its version, and takes the time of the diff.
//   - So does one that returns at the version of a delete in a kept diff.
//   - Every other entry has its true version and time.
//
// The time of a diff is later than that of the one before.
package feed

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"freshet/core/osm"
	"freshet/core/osm/layer"
	"freshet/core/osm/osc"
	"freshet/core/osm/pbf"
)

// batchBytes is the size of the changes that share a lookup.
const batchBytes = 1 << 20

// ErrOlderVersion means that an object went back to a lower version, as it can when
// a source is replaced. Clients would keep the higher one, so there can be no diff.
var ErrOlderVersion = errors.New("an object went back to an older version")

// Step is what a diff needs to know besides its changes. An empty diff needs none of it.
type Step struct {
	Time    time.Time   // in the state that the diff leads to
	Before  *pbf.File   // the file that it leads from, with its layout known
	Data    *layer.View // what the new file was cut from
	Deletes []Deletes   // of the kept diffs before it

	// Recut says that Data is not only newer than Before's, and so may hold other
	// content at the same version, or a lower version.
	Recut bool
	// Complete, if set, says that Data may lack tombstones, and reports whether it
	// has all the nodes at a place.
	Complete func(osm.Point) bool
}

// Diff writes one diff of a feed.
type Diff struct {
	step   Step
	out    *osc.Writer
	before finder

	batch   osm.Block // changes of one kind that are yet to be written
	actions []osm.Action

	deletedWays []int64
	parents     []int64 // relations that may have a deleted way, and are yet to be written
	older       error   // the first ErrOlderVersion
}

// NewDiff starts a diff, which is whole once Close has succeeded.
func NewDiff(out io.Writer, step Step) *Diff {
	return &Diff{step: step, out: osc.NewWriter(out), before: finder{file: step.Before}}
}

// Add takes a change as a pbf.Report is told of it.
func (d *Diff) Add(ctx context.Context, c pbf.Change) error {
	action := c.Action
	block, i := c.Object()
	if block.Kind != d.batch.Kind || d.batch.Footprint() > batchBytes {
		if err := d.flush(ctx, block.Kind); err != nil {
			return err
		}
	}
	if action == osm.Delete {
		d.batch.Add(block.Head(i))
	} else {
		d.batch.Append(block, i)
	}
	d.actions = append(d.actions, action)
	return nil
}

// Close ends the diff. It does not close the underlying writer.
func (d *Diff) Close(ctx context.Context) error {
	if err := d.flush(ctx, osm.Relation); err != nil {
		return err
	}
	if err := d.repeatParents(len(d.parents)); err != nil {
		return err
	}
	return errors.Join(d.out.Close(), d.older)
}

// flush writes the batch, and starts one of the next kind.
func (d *Diff) flush(ctx context.Context, next osm.Kind) (err error) {
	if d.batch.Len() > 0 {
		if err := d.writeBatch(ctx); err != nil {
			return err
		}
	}
	if next == osm.Relation && d.batch.Kind == osm.Way && len(d.deletedWays) > 0 {
		d.parents, err = d.step.Data.Parents(ctx, osm.Relation, osm.Way, d.deletedWays)
	}
	d.batch.Reset(next)
	d.actions = d.actions[:0]
	return err
}

func (d *Diff) writeBatch(ctx context.Context) error {
	b := &d.batch
	var deleted []int64
	for i, id := range b.IDs {
		if d.actions[i] == osm.Delete {
			deleted = append(deleted, id)
		}
	}
	if b.Kind == osm.Way {
		d.deletedWays = append(d.deletedWays, deleted...)
	}
	current, err := d.step.Data.LookupAll(ctx, b.Kind, deleted)
	if err != nil {
		return err
	}
	last := lastDeletes(d.step.Deletes, b.Kind, b.IDs)
	for i, action := range d.actions {
		var s rank
		if action == osm.Delete {
			s = d.deleteRank(b, i, current, last[i])
		} else if s, err = d.liveRank(action, b, i, last[i]); err != nil {
			return err
		}
		b.Versions[i], b.Times[i] = s.version, s.time
		if err := d.write(action, b, i); err != nil {
			return err
		}
	}
	return nil
}

// write keeps the relations in order of id, and none twice.
func (d *Diff) write(action osm.Action, b *osm.Block, i int) error {
	if b.Kind == osm.Relation {
		n, isParent := slices.BinarySearch(d.parents, b.IDs[i])
		if err := d.repeatParents(n); err != nil {
			return err
		}
		if isParent {
			d.parents = d.parents[1:]
		}
	}
	return d.out.Write(action, b, i)
}

// repeatParents writes the first n parents, which have not changed, if they have
// lost a way. osm2pgsql would otherwise go on drawing them with it.
func (d *Diff) repeatParents(n int) error {
	isDeleted := func(kind osm.Kind, id int64) bool {
		_, found := slices.BinarySearch(d.deletedWays, id)
		return found && kind == osm.Way
	}
	ids := d.parents[:n]
	d.parents = d.parents[n:]
	for j, last := range lastDeletes(d.step.Deletes, osm.Relation, ids) {
		b, i, err := d.before.find(osm.Relation, ids[j])
		if err != nil {
			return err
		} else if b == nil || !b.AnyRef(i, isDeleted) {
			continue
		}
		// Only a delete must be beaten: a tie with an equal entry does no harm.
		if last.version == b.Versions[i] && last != (rank{}) {
			b.Times[i] = max(d.step.Time.Unix(), last.time+1)
		}
		if err := d.out.Write(osm.Modify, b, i); err != nil {
			return err
		}
	}
	return nil
}
