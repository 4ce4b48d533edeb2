package artifact

import (
	"cmp"
	"context"

	"freshet/core/osm"
	"freshet/core/osm/pbf"
)

// scrubBytes is how much of the blocks that it shares an update checks. Over many
// updates that finds any damage, at a cost that does not grow with the file.
const scrubBytes = 2 << 20

// FinishCut keeps a fresh cut with the diff that leads to it. It returns nil if the
// current file already says the same.
func (d *Draft) FinishCut(ctx context.Context) (*Pending, error) {
	if err := d.packs.closeBlocks(d.Out); err != nil {
		return nil, err
	}
	previous, old, err := d.openPrevious(ctx)
	if err != nil {
		return nil, err
	} else if old == nil {
		d.objects = d.Out.Added()
		d.version.Created = d.objects[osm.Node] + d.objects[osm.Way] + d.objects[osm.Relation]
		return d.keep(ctx, nil)
	}
	defer old.Close()
	fresh, err := d.packs.content().decodable(ctx, d.version.Name)
	if err == nil {
		err = pbf.Compare(ctx, old, fresh, d.reporter(ctx, old, true))
	}
	sameHeader := old.Header.Bounds == d.header.Bounds && old.Header.FeedURL == d.header.FeedURL
	if err != nil || !d.differs() && sameHeader && !d.next.Refiltered && d.next.Previous.Encoding == CurrentEncoding {
		return nil, err
	}
	return d.keep(ctx, previous)
}

// openPrevious returns nil if there is no file, or if that is lost or damaged.
func (d *Draft) openPrevious(ctx context.Context) (*content, *pbf.File, error) {
	if d.next.Previous.Number == 0 {
		return nil, nil, nil
	}
	c, file, err := d.writer.openBase(ctx, d.next.ID, d.next.Previous)
	if err == nil {
		if err = c.verify(c.size); err == nil {
			return c, file, nil
		}
		_ = c.Close() // only read from
	}
	if IsLost(err) {
		d.writer.store.log.Warn("replacing a lost file; those who follow its feed must download it again", "task", d.next.ID, "error", err)
		err = nil
	}
	return nil, nil, err
}

// Patch keeps the previous version with the edits applied. It returns nil if they change
// nothing, unless that version has an old encoding.
func (w *Writer) Patch(ctx context.Context, next Next, edits osm.Batch) (*Pending, error) {
	patch, outdated, room := pbf.Patch, next.Previous.Encoding != CurrentEncoding, next.Previous.Size/packGrowth
	if outdated {
		patch, room = pbf.Rewrite, next.Previous.Size
	}
	if err := w.store.cfg.Space.Check(room); err != nil {
		return nil, err
	}
	base, file, err := w.openBase(ctx, next.ID, next.Previous)
	if err != nil {
		return nil, err
	}
	defer base.Close()
	d := w.newDraft(next, file.Header.Bounds, base)
	defer d.Close()
	if err := patch(ctx, file, edits, d.Out, d.reporter(ctx, file, false)); err != nil || !d.differs() && !outdated {
		return nil, err
	}
	if err := d.packs.closeBlocks(d.Out); err != nil {
		return nil, err
	}
	if err := cmp.Or(d.packs.compact(), base.verify(scrubBytes)); err != nil {
		return nil, err
	}
	return d.keep(ctx, base)
}
