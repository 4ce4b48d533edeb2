package build

import (
	"context"
	"errors"
	"fmt"
	"time"

	"freshet/core/db"
	"freshet/core/extract/internal/artifact"
	"freshet/core/extract/internal/catalog"
	"freshet/core/osm"
	"freshet/core/osm/replication"
)

const reencodeEvery = time.Minute

// reencoder gives each extract whose file has an old encoding a new version with
// the same objects, and an empty diff. It needs only that file, so it also serves
// extracts that are paused, expired or waiting for a source.
type reencoder struct {
	db        *db.DB
	catalog   *catalog.Catalog
	writer    *artifact.Writer
	published func(catalog.Extract)
	lost      map[string]bool // by name; the extract's next cut replaces such a file
}

func (r *reencoder) reencodeAll(ctx context.Context) error {
	extracts, err := r.catalog.Where(ctx, `v.encoding < $1`, artifact.CurrentEncoding)
	for _, e := range extracts {
		if r.lost[e.Current.Name] || ctx.Err() != nil {
			continue
		}
		if fileErr := r.reencode(ctx, e); artifact.IsLost(fileErr) {
			r.lost[e.Current.Name] = true
		} else if fileErr != nil {
			err = errors.Join(err, fmt.Errorf("task %d: %w", e.ID, fileErr))
		}
	}
	return err
}

func (r *reencoder) reencode(ctx context.Context, e catalog.Extract) error {
	v, err := r.writer.Patch(ctx, artifact.Next{
		ID: e.ID, Previous: e.Current, Number: e.LastNumber + 1, FeedURL: e.FeedURL,
		Planet: replication.State{Sequence: e.Current.Sequence, Time: e.Current.DataTime},
	}, osm.NewBatch())
	if err != nil {
		return err
	}
	artifact.AwaitNumber(ctx, v.Number)
	return r.db.Tx(ctx, func(tx *db.Tx) error { return r.publish(ctx, tx, e, v) })
}

// publish holds no claim. It gives way to a version that was published meanwhile,
// and revokes any round that is still working from the old one.
func (r *reencoder) publish(ctx context.Context, tx *db.Tx, e catalog.Extract, v *artifact.Pending) error {
	rows, err := tx.Exec(ctx, `UPDATE task_progress SET `+catalog.Restart+` WHERE task_id = $1 AND version = $2`, e.ID, e.Current.Number)
	if err != nil {
		return err
	} else if rows == 0 {
		tx.AfterCommit(func() { r.writer.Discard(v) })
		return nil
	}
	tx.AfterCommit(func() { r.published(e) })
	return r.writer.Publish(ctx, tx, v)
}
