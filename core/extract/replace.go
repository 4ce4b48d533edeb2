package extract

import (
	"context"
	"slices"

	"freshet/core/osm"
	"freshet/core/osm/feed"
	"freshet/core/osm/layer"
	"freshet/core/osm/pbf"
)

// finishCut publishes a fresh cut with the diff that leads to it, unless the
// current file already says the same.
func (r *round) finishCut(ctx context.Context, d *draft, o *outcome) (err error) {
	if o.memory.layout, err = d.out.Close(); err != nil {
		return err
	}
	old, err := r.readable(ctx, o.Extract)
	if err != nil {
		return err
	} else if old != nil {
		defer old.Close()
		step, err := r.recutStep(ctx, o.Extract, old)
		if err != nil {
			return err
		}
		if err := d.compare(ctx, step, o.memory.layout); err != nil {
			return err
		}
		sameHeader := old.Header.Bounds == d.header.Bounds && old.Header.FeedURL == d.header.FeedURL
		if !d.differs() && sameHeader && o.Current.encoding == currentEncoding {
			o.memory.layout = old.Layout()
			return nil
		}
	}
	d.version.Objects = d.out.Added()
	if old == nil {
		d.version.Created = d.version.Total()
	}
	// Some clients replay from before their file, so the first version has an empty
	// diff. A later one without a predecessor has none, which stops its followers.
	if d.version.Number == 1 {
		if err := d.startDiff(feed.Step{}); err != nil {
			return err
		}
	}
	o.version, err = d.keep(ctx)
	return err
}

// step describes the way from an extract's current file to the round's data.
func (r *round) step(ctx context.Context, e Extract, old *pbf.File) (feed.Step, error) {
	deletes, err := r.keptDeletes(ctx, e.ID)
	return feed.Step{Before: old, Data: r.sources.View(r.standing), Deletes: deletes}, err
}

func (r *round) recutStep(ctx context.Context, e Extract, old *pbf.File) (feed.Step, error) {
	step, err := r.step(ctx, e, old)
	if step.Recut = true; err != nil || !slices.ContainsFunc(r.standing.Layers, e.predatesSource) {
		return step, err
	}
	a, err := r.Area(ctx, e.ID)
	step.Complete = func(p osm.Point) bool { return r.standing.Bounds.Contains(p) && a.Contains(p) }
	return step, err
}

// predatesSource reports whether the layer is a source that has moved past the
// extract. A source keeps no tombstones of what was deleted on the way.
func (e Extract) predatesSource(l *layer.Layer) bool {
	return !l.File.Header.Tombstones && l.File.Header.Time.After(e.DataTime)
}

// readable opens the current file. It returns nil if there is none, or if that
// is lost or damaged.
func (r *round) readable(ctx context.Context, e Extract) (*pbf.File, error) {
	if !e.HasFile() {
		return nil, nil
	}
	file, err := r.openVerified(ctx, e)
	if !isLostFile(err) {
		return file, err
	}
	r.log.Warn("replacing a lost file; those who follow its feed must download it again", "task", e.ID, "error", err)
	return nil, nil
}

// Copying a larger file takes longer than a sync.
const largeFile = 8 << 20

func (r *round) applyEdits(ctx context.Context, edits osm.Batch, o *outcome) error {
	base, err := pbf.Open(r.filePath(o.ID, o.Current))
	if err != nil {
		return err
	}
	defer base.Close()
	base.SetLayout(o.memory.layout)
	d, err := r.newDraft(o.Extract, base.Header.Bounds)
	if err != nil {
		return err
	}
	defer d.discard()
	if base.Size() > largeFile {
		d.file.SyncAhead()
	}
	step, err := r.step(ctx, o.Extract, base)
	if err != nil {
		return err
	}
	if err := d.startDiff(step); err != nil {
		return err
	}
	patch := pbf.Patch
	if o.Current.encoding != currentEncoding {
		patch = pbf.Rewrite
	}
	if err := patch(ctx, base, edits, d.out, d.reporter(ctx)); err != nil || !d.differs() {
		return err
	}
	if o.memory.layout, err = d.out.Close(); err != nil {
		return err
	}
	// Only now, so that no damage can come between the check and the copy.
	if err := r.verify(o.ID, o.Current); err != nil {
		return err
	}
	o.version, err = d.keep(ctx)
	return err
}
