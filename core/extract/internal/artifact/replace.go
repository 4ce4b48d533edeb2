package artifact

import (
	"context"
	"errors"

	"freshet/core/osm"
	"freshet/core/osm/pbf"
)

// Copying a larger file takes longer than a sync.
const largeFile = 8 << 20

// FinishCut keeps a fresh cut with the diff that leads to it. It returns nil if the
// current file already says the same.
func (d *Draft) FinishCut(ctx context.Context) (*Version, error) {
	layout, err := d.Out.Close()
	if err != nil {
		return nil, err
	}
	old, err := d.openPrevious(ctx)
	switch {
	case err != nil:
	case old != nil:
		defer old.Close()
		err = d.compare(ctx, old, layout)
		sameHeader := old.Header.Bounds == d.header.Bounds && old.Header.FeedURL == d.header.FeedURL
		if err == nil && !d.differs() && sameHeader && d.next.Previous.Encoding == CurrentEncoding {
			return nil, nil
		}
	case d.version.Number == 1:
		// Some clients replay from before their file, so the first version has an empty
		// diff. A later one without a predecessor has none, which stops its followers.
		err = d.startDiff(ctx, nil, false)
	}
	if err != nil {
		return nil, err
	}
	d.objects = d.Out.Added()
	if old == nil {
		d.version.Created = d.objects[osm.Node] + d.objects[osm.Way] + d.objects[osm.Relation]
	}
	return d.keep(ctx, layout)
}

// openPrevious returns nil if there is no file, or if that is lost or damaged.
func (d *Draft) openPrevious(ctx context.Context) (*pbf.File, error) {
	if d.next.Previous.Number == 0 {
		return nil, nil
	}
	err := d.writer.store.verify(d.next.ID, d.next.Previous)
	var file *pbf.File
	if err == nil {
		file, err = d.writer.OpenPBF(ctx, d.next.ID, d.next.Previous)
	}
	if !IsLost(err) {
		return file, err
	}
	d.writer.store.log.Warn("replacing a lost file; those who follow its feed must download it again", "task", d.next.ID, "error", err)
	return nil, nil
}

// OpenPBF opens a version's file for decoding, with its layout known.
func (w *Writer) OpenPBF(ctx context.Context, id int64, v Version) (*pbf.File, error) {
	file, err := pbf.Open(w.store.filePath(id, v.Name))
	if err != nil {
		return nil, err
	}
	if known, ok := w.layouts.Load(id); ok && known.(knownLayout).name == v.Name {
		file.SetLayout(known.(knownLayout).layout)
	} else if err := file.Survey(ctx); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	w.layouts.Store(id, knownLayout{v.Name, file.Layout()})
	return file, nil
}

// Patch keeps the previous version with the edits applied. It returns nil if they change
// nothing, unless that version has an old encoding.
func (w *Writer) Patch(ctx context.Context, next Next, edits osm.Batch) (*Version, error) {
	base, err := w.OpenPBF(ctx, next.ID, next.Previous)
	if err != nil {
		return nil, err
	}
	defer base.Close()
	d, err := w.NewDraft(next, base.Header.Bounds)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	if base.Size() > largeFile {
		d.file.SyncAhead()
	}
	if err := d.startDiff(ctx, base, false); err != nil {
		return nil, err
	}
	patch, outdated := pbf.Patch, next.Previous.Encoding != CurrentEncoding
	if outdated {
		patch = pbf.Rewrite
	}
	if err := patch(ctx, base, edits, d.Out, d.reporter(ctx)); err != nil || !d.differs() && !outdated {
		return nil, err
	}
	layout, err := d.Out.Close()
	if err != nil {
		return nil, err
	}
	// Only now, so that no damage can come between the check and the copy.
	if err := w.store.verify(next.ID, next.Previous); err != nil {
		return nil, err
	}
	return d.keep(ctx, layout)
}
