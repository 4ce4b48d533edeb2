package extract

import (
	"context"
	"slices"

	"freshet/core/osm"
	"freshet/core/osm/layer"
)

// tombstones makes the deletes of an extract's feed, for clients that merge
// several diffs by version and then by time.
//
// A delete keeps the version that the extract had. If the object has since been
// edited or deleted, it takes a later time, and so beats that version and loses
// to any newer one. Otherwise it keeps the time too: the object may come back
// just as it was, and only the order of the diffs can decide.
type tombstones struct {
	changes *layer.View // since the extract's last version

	newer *osm.Block // what changes has of the ids up to last
	last  int64
	out   osm.Block
}

// of returns a block of one tombstone, valid until the next call. Objects must
// come in file order.
func (t *tombstones) of(ctx context.Context, old *osm.Block, i int) (_ *osm.Block, err error) {
	head := osm.Head{ID: old.IDs[i], Version: old.Versions[i], Time: old.Times[i], Deleted: true}
	if t.newer == nil || t.newer.Kind != old.Kind || head.ID > t.last {
		if t.newer, err = t.changes.LookupAll(ctx, old.Kind, old.IDs[i:]); err != nil {
			return nil, err
		}
		t.last = old.IDs[old.Len()-1]
	}
	if n, found := slices.BinarySearch(t.newer.IDs, head.ID); found && t.newer.Versions[n] > head.Version {
		head.Time = max(head.Time+1, t.newer.Times[n])
	}
	t.out.Reset(old.Kind)
	t.out.Add(head)
	return &t.out, nil
}
