package source

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"time"

	"freshet/core/db"
	"freshet/core/osm"
	"freshet/core/osm/layer"
	"freshet/core/osm/replication"
)

// record is a source's row. The zero generation of a region means there is none.
type record struct {
	id         string
	generation int64
	origin     string
	sequence   int64
	time       time.Time
	feedURL    string
	planet     replication.State // after which the feed at feedURL takes over
	size       int64             // of the file; 0 until it is first opened
	facts      string            // localFacts
}

const selectRecords = `SELECT id, generation, origin, sequence, data_time, feed_url, planet_sequence, planet_time, size, local_facts FROM sources`

func scanRecord(row db.Scanner) (r record, err error) {
	err = row.Scan(&r.id, &r.generation, &r.origin, &r.sequence, &r.time, &r.feedURL, &r.planet.Sequence, &r.planet.Time, &r.size, &r.facts)
	return r, err
}

func (l *Library) records(ctx context.Context) ([]record, error) {
	return db.AllFunc(ctx, l.db, scanRecord, selectRecords)
}

// record returns a source's row, and whether its file can be used.
func (l *Library) record(ctx context.Context, id string) (r record, ready bool, err error) {
	r, err = db.OneFunc(ctx, l.db, scanRecord, selectRecords+` WHERE id = $1`, id)
	if errors.Is(err, sql.ErrNoRows) {
		return record{id: id}, false, nil
	} else if err != nil {
		return r, false, err
	}
	if l.isReplaced(r) || osm.InFuture(r.time) {
		return r, false, nil
	}
	// A file that has lost whole blocks is still valid PBF.
	info, err := os.Stat(l.path(id, r.generation))
	return r, err == nil && (r.size == 0 || r.size == info.Size()), nil
}

func (l *Library) save(ctx context.Context, r record) error {
	_, err := l.db.Exec(ctx, `
		INSERT INTO sources (id, generation, origin, sequence, data_time, feed_url, planet_sequence, planet_time, size, local_facts)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
		ON CONFLICT (id) DO UPDATE SET generation = $2, origin = $3, sequence = $4, data_time = $5,
			feed_url = $6, planet_sequence = $7, planet_time = $8, size = $9, local_facts = $10`,
		r.id, r.generation, r.origin, r.sequence, r.time, r.feedURL, r.planet.Sequence, r.planet.Time, r.size, r.facts)
	return err
}

// complete fills in what a migration could not know about a source's file.
func (l *Library) complete(ctx context.Context, r record, opened *layer.Layer) error {
	if r.id == local {
		end, _ := lastBlock(opened.File.Layout())
		r.facts = localFacts{Name: filepath.Base(l.cfg.LocalPath), End: end}.String()
	}
	_, err := l.db.Exec(ctx, `UPDATE sources SET size = $4, local_facts = $5 WHERE id = $1 AND generation = $2 AND origin = $3`,
		r.id, r.generation, r.origin, opened.File.Size(), r.facts)
	return err
}

// saveHandover does nothing if the source has moved on meanwhile.
func (l *Library) saveHandover(ctx context.Context, r record) error {
	_, err := l.db.Exec(ctx, `
		UPDATE sources SET feed_url = $4, planet_sequence = $5, planet_time = $6
		WHERE id = $1 AND generation = $2 AND origin = $3`,
		r.id, r.generation, r.origin, r.feedURL, r.planet.Sequence, r.planet.Time)
	return err
}

func (l *Library) handedOver(r record) bool { return r.feedURL == l.cfg.FeedURL }

// Ready reports whether all of the set's sources are on disk.
func (l *Library) Ready(ctx context.Context, set Set) (bool, error) {
	for _, id := range set.IDs() {
		if _, ready, err := l.record(ctx, id); !ready {
			return false, err
		}
	}
	return true, nil
}
