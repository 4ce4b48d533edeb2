package source

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"freshet/core/db"
	"freshet/core/osm"
	"freshet/core/osm/layer"
	"freshet/core/osm/replication"
)

// record is a source's row. The zero generation of a region means there is none.
type record struct {
	ID         string
	Generation int64
	Origin     string
	Sequence   int64
	Time       time.Time
	FeedURL    string
	Planet     replication.State // after which the feed at FeedURL takes over
	Size       int64             // of the file; 0 until it is first opened
	Facts      string            // localFacts
	Dailies    dailies
}

// generation is one file of a source.
type generation struct{ Number, Size int64 }

// dailies is the patches above a region's own file, oldest first.
type dailies []generation

// Scan reads the column's JSON.
func (d *dailies) Scan(text any) error { return json.Unmarshal(fmt.Appendf(nil, "%s", text), d) }

// generations returns the source's files, lowest first.
func (r record) generations() []generation {
	return append([]generation{{r.Generation, r.Size}}, r.Dailies...)
}

const selectRecords = `
	SELECT id, generation, origin, sequence, data_time AS time, feed_url, size, local_facts AS facts, dailies,
		planet_sequence AS "planet.sequence", planet_time AS "planet.time"
	FROM sources`

func (f *files) records(ctx context.Context) ([]record, error) {
	return db.All[record](ctx, f.db, selectRecords)
}

// record returns a source's row, and whether its file can be used.
func (f *files) record(ctx context.Context, id string) (r record, ready bool, err error) {
	r, err = db.One[record](ctx, f.db, selectRecords+` WHERE id = $1`, id)
	if errors.Is(err, sql.ErrNoRows) {
		return record{ID: id}, false, nil
	} else if err != nil {
		return r, false, err
	}
	if f.isReplaced(r) || osm.InFuture(r.Time) {
		return r, false, nil
	}
	// A file that has lost whole blocks is still valid PBF.
	return r, !slices.ContainsFunc(r.generations(), func(g generation) bool {
		info, err := os.Stat(f.path(id, g.Number))
		return err != nil || g.Size != 0 && g.Size != info.Size()
	}), nil
}

func (f *files) save(ctx context.Context, r record) error {
	dailies, _ := json.Marshal(r.Dailies) // only numbers
	_, err := f.db.Exec(ctx, `
		INSERT INTO sources (id, generation, origin, sequence, data_time, feed_url, planet_sequence, planet_time, size, local_facts, dailies)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
		ON CONFLICT (id) DO UPDATE SET generation = $2, origin = $3, sequence = $4, data_time = $5,
			feed_url = $6, planet_sequence = $7, planet_time = $8, size = $9, local_facts = $10, dailies = $11`,
		r.ID, r.Generation, r.Origin, r.Sequence, r.Time, r.FeedURL, r.Planet.Sequence, r.Planet.Time, r.Size, r.Facts, string(dailies))
	return err
}

// complete fills in what a migration could not know about a source's file.
func (f *files) complete(ctx context.Context, r record, opened *layer.Layer) error {
	if r.ID == local {
		end, _ := lastBlock(opened.File.Layout())
		r.Facts = localFacts{Name: filepath.Base(f.localPath), End: end}.String()
	}
	_, err := f.db.Exec(ctx, `UPDATE sources SET size = $4, local_facts = $5 WHERE id = $1 AND generation = $2 AND origin = $3`,
		r.ID, r.Generation, r.Origin, opened.File.Size(), r.Facts)
	return err
}

// saveHandover does nothing if the source has moved on meanwhile.
func (f *files) saveHandover(ctx context.Context, r record) error {
	_, err := f.db.Exec(ctx, `
		UPDATE sources SET feed_url = $4, planet_sequence = $5, planet_time = $6
		WHERE id = $1 AND generation = $2 AND origin = $3`,
		r.ID, r.Generation, r.Origin, r.FeedURL, r.Planet.Sequence, r.Planet.Time)
	return err
}

func (f *files) handedOver(r record) bool { return r.FeedURL == f.feedURL }

// Ready reports whether all of the set's sources are on disk.
func (rd *Reader) Ready(ctx context.Context, set Set) (bool, error) {
	for _, id := range set.IDs() {
		if _, ready, err := rd.files.record(ctx, id); !ready {
			return false, err
		}
	}
	return true, nil
}

func (f *files) readySet(ctx context.Context, set Set) ([]record, error) {
	var records []record
	for _, id := range set.IDs() {
		r, ready, err := f.record(ctx, id)
		if err != nil {
			return nil, err
		} else if !ready {
			return nil, ErrNotReady
		}
		records = append(records, r)
	}
	return records, nil
}

// planetStates returns where each source stands in the planet feed. One that has
// not been found there yet may need all that there is.
func (f *files) planetStates(records []record) []replication.State {
	states := make([]replication.State, len(records))
	for i, r := range records {
		if f.handedOver(r) {
			states[i] = r.Planet
		}
	}
	return states
}
