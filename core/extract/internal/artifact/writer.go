package artifact

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"freshet/core/cluster"
	"freshet/core/db"
	"freshet/core/osm"
	"freshet/core/osm/layer"
	"freshet/core/osm/pbf"
	"freshet/core/osm/replication"
	"freshet/core/retry"
)

// Writer makes versions. Nobody can see one until Publish has added its row. One
// version of an extract may be in the making at a time.
type Writer struct {
	store *Store

	deletes sync.Map // the *deleteCache of each extract, by id
}

// NewWriter returns the writer of a store.
func NewWriter(store *Store) *Writer { return &Writer{store: store} }

// Next describes the version to make.
type Next struct {
	ID       int64   // of the extract
	Previous Version // zero if it has none
	Number   int64
	FeedURL  string
	Planet   replication.State // the diff that the data is current with

	// Refiltered makes a version even of the same objects, since the filter chooses its GIS files' features.
	Refiltered bool

	// Earlier is those of Data's layers that hold nothing newer than EarlierTime, which is what
	// Previous is current with. Unless EarlierIsWhole, they also lack some changes up to then.
	Earlier        []*layer.Layer
	EarlierTime    time.Time
	EarlierIsWhole bool

	// OtherSources says that Data may lack an object of Previous only because it is of other places.
	OtherSources bool

	// These are as in feed.Step.
	Data     *layer.View
	Complete func(osm.Point) bool
}

// Forget frees what is cached about the extracts that keep does not accept.
func (w *Writer) Forget(keep func(id int64) bool) {
	for _, cache := range []*sync.Map{&w.deletes, &w.store.manifests} {
		for id := range cache.Range {
			if !keep(id.(int64)) {
				cache.Delete(id)
			}
		}
	}
}

// IsWhole reports whether the files of an extract's current version have their sizes.
func (w *Writer) IsWhole(id int64, v Version) bool { return w.store.checkSizes(id, v) == nil }

// FilterOf returns the filter that a version was cut with.
func (w *Writer) FilterOf(ctx context.Context, id, number int64) (string, error) {
	return w.store.FilterOf(ctx, id, number)
}

// OpenPBF opens an extract's current version for decoding.
func (w *Writer) OpenPBF(ctx context.Context, id int64, v Version) (*pbf.File, error) {
	_, file, err := w.openBase(ctx, id, v)
	return file, err
}

// openBase returns the same bytes twice. Closing either closes both.
func (w *Writer) openBase(ctx context.Context, id int64, v Version) (*content, *pbf.File, error) {
	if err := w.store.checkSizes(id, v); err != nil {
		return nil, nil, err
	}
	c, err := w.store.open(id, v)
	if err != nil {
		return nil, nil, err
	}
	file, err := c.decodable(ctx, v.Name)
	if err != nil {
		return nil, nil, errors.Join(err, c.Close())
	}
	return c, file, nil
}

// Pending is a version whose files are on disk. Publish it or Discard it.
type Pending struct {
	Version

	id        int64
	manifest  *manifest
	leadsBack bool     // its record does
	files     []string // its own
	retired   []string // the packs that only the version before uses
}

// Discard removes the files of a version that will not be published.
func (w *Writer) Discard(p *Pending) {
	w.store.remove(p.id, p.files...)
	_ = os.Remove(w.store.path(p.id)) // succeeds only if it is empty, as after a delete
}

// Publish adds a version's row. The caller makes sure that the previous one is still current.
func (w *Writer) Publish(ctx context.Context, tx *db.Tx, p *Pending) error {
	tx.AfterCommit(func() {
		w.store.log.Debug("published", "task", p.id, "version", p.Number, "sequence", p.Sequence, "bytes", p.Size)
		w.store.manifests.Store(p.id, p.manifest)
		w.store.remove(p.id, p.retired...)
	})
	if !p.leadsBack {
		if _, err := tx.Exec(ctx, `UPDATE task_versions SET has_file = FALSE WHERE task_id = $1 AND encoding = $2`, p.id, CurrentEncoding); err != nil {
			return err
		}
	}
	_, err := tx.Exec(ctx, `
		INSERT INTO task_versions (task_id, number, name, has_file, size, diff_size, sequence, data_time, published_at,
			nodes, ways, relations, created, modified, deleted, feed_time, last_modified, encoding, pack_size, history_size, mass_deleted)
		VALUES ($1, $2, $3, TRUE, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20)`,
		p.id, p.Number, p.Name, p.Size, p.DiffSize, p.Sequence, p.DataTime, p.Published,
		p.Nodes, p.Ways, p.Relations, p.Created, p.Modified, p.Deleted, p.FeedTime, p.LastModified, p.Encoding, p.PackSize, p.HistorySize, p.MassDeleted)
	if err == nil {
		_, err = tx.Exec(ctx, `UPDATE task_progress SET version = $2, history_size = history_size + $3 WHERE task_id = $1`, p.id, p.Number, p.HistorySize)
	}
	if err == nil {
		err = noteFilter(ctx, tx, p.id, p.Number)
	}
	return err
}

// AwaitNumber returns once the clock has reached a version's number, so that the
// next restore skips it however soon that comes. Only a task that has made more than one
// version a second since a restore waits. A clock that was set back is not waited for.
func AwaitNumber(ctx context.Context, number int64) {
	const longestWait = 3 * time.Second
	if wait := time.Until(cluster.ClockEpoch.Add(time.Duration(number) * time.Second)); wait > 0 && wait <= longestWait {
		retry.Sleep(ctx, wait)
	}
}
