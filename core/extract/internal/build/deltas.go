package build

import (
	"context"
	"encoding/json"
	"sync"

	"freshet/core/extract/internal/catalog"
	"freshet/core/extract/internal/source"
	"freshet/core/osm/cut"
	"freshet/core/osm/replication"
)

// fingerprint is what task_progress keeps, as JSON, of what a file was cut from. It
// includes the public URL because the file's header names that.
type fingerprint struct {
	source.Fingerprint
	PublicURL string
}

// deltas finds the way from each extract's file to a snapshot. Most extracts of a
// round share one. It is safe for concurrent use.
type deltas struct {
	snapshot    *source.Snapshot
	publicURL   string
	fingerprint string // of the snapshot

	known sync.Map // the *delta, or nil, by deltaKey
}

// delta is one way, with a summary that is made when it is first needed.
type delta struct {
	source.Delta
	summary func() (*cut.Summary, error)
}

type deltaKey struct {
	fingerprint string
	state       replication.State
}

func newDeltas(snapshot *source.Snapshot, publicURL string) *deltas {
	text, _ := json.Marshal(fingerprint{snapshot.Fingerprint, publicURL}) // strings and numbers
	return &deltas{snapshot: snapshot, publicURL: publicURL, fingerprint: string(text)}
}

// of returns nil for an extract that must be cut afresh.
func (d *deltas) of(ctx context.Context, e catalog.Extract) *delta {
	key := deltaKey{e.Fingerprint, e.PlanetState()}
	known, ok := d.known.Load(key)
	if !ok {
		known, _ = d.known.LoadOrStore(key, d.find(ctx, key))
	}
	// Outside its sources an area has only what the overlay had, which a move takes away.
	if way := known.(*delta); way != nil && (!way.Moved || e.Gaps.Uncovered == "") {
		return way
	}
	return nil
}

func (d *deltas) find(ctx context.Context, key deltaKey) *delta {
	var earlier fingerprint
	if json.Unmarshal([]byte(key.fingerprint), &earlier) != nil || earlier.PublicURL != d.publicURL {
		return nil
	}
	if way, found := d.snapshot.Since(earlier.Fingerprint, key.state); found {
		return &delta{way, sync.OnceValues(func() (*cut.Summary, error) { return cut.Summarize(ctx, way.Changed) })}
	}
	return nil
}

// mayAffect is false if the way cannot change a selection.
func (d *delta) mayAffect(s *cut.Selection) (bool, error) {
	summary, err := d.summary()
	return err == nil && summary.MayAffect(s), err
}
