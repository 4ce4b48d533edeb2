package extract

import (
	"context"
	"errors"
	"fmt"
	"time"

	"freshet/core/db"
	"freshet/core/osm"
	"freshet/core/osm/feed"
	"freshet/core/osm/pbf"
)

const reencodeEvery = time.Minute

// reencoder gives each extract whose file has an old encoding a new version with
// the same objects, and an empty diff. It needs only that file, so it also serves
// extracts that are paused, expired or waiting for a source.
type reencoder struct {
	service *Service
	lost    map[string]bool // by path; the extract's next cut replaces such a file
}

func (r reencoder) reencodeAll(ctx context.Context) error {
	s := r.service
	extracts, err := db.AllFunc(ctx, s.db, s.scanExtract, selectExtracts+` WHERE v.encoding < $1 ORDER BY t.id`, currentEncoding)
	for _, e := range extracts {
		path := s.filePath(e.ID, e.Current)
		if r.lost[path] || ctx.Err() != nil {
			continue
		}
		v, fileErr := r.reencode(ctx, e)
		if fileErr == nil {
			awaitVersionNumber(ctx, v.Number)
			fileErr = s.db.Tx(ctx, func(tx *db.Tx) error { return r.publish(ctx, tx, e, *v) })
		}
		if isLostFile(fileErr) {
			r.lost[path] = true
		} else if fileErr != nil {
			err = errors.Join(err, fmt.Errorf("task %d: %w", e.ID, fileErr))
		}
	}
	return err
}

func (r reencoder) reencode(ctx context.Context, e Extract) (*Version, error) {
	old, err := r.service.openVerified(ctx, e)
	if err != nil {
		return nil, err
	}
	defer old.Close()
	d, err := r.service.newDraftAt(e, old.Header.Bounds, e.Current.Sequence, e.Current.DataTime)
	if err != nil {
		return nil, err
	}
	defer d.discard()
	if err := d.startDiff(feed.Step{}); err != nil {
		return nil, err
	}
	if err := pbf.Rewrite(ctx, old, osm.NewBatch(), d.out, d.reporter(ctx)); err != nil {
		return nil, err
	}
	if _, err := d.out.Close(); err != nil {
		return nil, err
	}
	return d.keep(ctx)
}

// publish holds no claim. It gives way to a version that was published meanwhile,
// and revokes any round that is still working from the old one.
func (r reencoder) publish(ctx context.Context, tx *db.Tx, e Extract, v Version) error {
	s := r.service
	rows, err := tx.Exec(ctx, `UPDATE tasks SET version = $3, `+restart+` WHERE id = $1 AND version = $2`, e.ID, e.Current.Number, v.Number)
	if err != nil {
		return err
	} else if rows == 0 {
		tx.AfterCommit(func() { s.removeUnpublished(e.ID, v) })
		return nil
	}
	tx.AfterCommit(func() { s.wakeAnnouncer(e.Store) })
	return s.publish(ctx, tx, e.ID, v)
}
