package extract

import (
	"context"
	"errors"
	"os"

	"freshet/core/osm"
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
		if err := d.compareWith(ctx, old, o.memory.layout); err != nil {
			return err
		}
		if !d.differs() && old.Header.Bounds == d.header.Bounds && old.Header.FeedURL == d.header.FeedURL {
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
		if err := d.startDiff(); err != nil {
			return err
		}
	}
	return d.keep(o)
}

// readable opens the current file. It returns nil if there is none, or if that
// is lost or damaged.
func (r *round) readable(ctx context.Context, e Extract) (*pbf.File, error) {
	if !e.HasFile() {
		return nil, nil
	}
	file, err := pbf.Open(r.filePath(e.ID, e.Current))
	if err == nil {
		if err = file.Survey(ctx); err == nil {
			return file, nil
		}
		_ = file.Close() // only read from
	}
	if _, damaged := errors.AsType[*pbf.FormatError](err); !damaged && !errors.Is(err, os.ErrNotExist) {
		return nil, err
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
	if err := d.startDiff(); err != nil {
		return err
	}
	if err := pbf.Patch(ctx, base, edits, d.out, d.reporter(ctx)); err != nil || !d.differs() {
		return err
	}
	if o.memory.layout, err = d.out.Close(); err != nil {
		return err
	}
	return d.keep(o)
}
