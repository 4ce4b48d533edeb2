package artifact

import (
	"context"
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
	layouts sync.Map // the knownLayout of each extract's newest file, by id
}

// NewWriter returns the writer of a store.
func NewWriter(store *Store) *Writer { return &Writer{store: store} }

type knownLayout struct {
	name   string
	layout pbf.Layout
}

// Next describes the version to make.
type Next struct {
	ID       int64   // of the extract
	Previous Version // zero if it has none
	Number   int64
	FeedURL  string
	Planet   replication.State // the diff that the data is current with

	// These are as in feed.Step.
	Data     *layer.View
	Complete func(osm.Point) bool
}

// Forget frees what is cached about the extracts that keep does not accept.
func (w *Writer) Forget(keep func(id int64) bool) {
	for _, cache := range []*sync.Map{&w.deletes, &w.layouts} {
		for id := range cache.Range {
			if !keep(id.(int64)) {
				cache.Delete(id)
			}
		}
	}
}

// Discard removes the files of a version that will not be published.
func (w *Writer) Discard(id int64, v Version) {
	w.store.remove(w.store.filePath(id, v.Name), w.store.diffPath(id, v.Name))
	_ = os.Remove(w.store.folder(id)) // succeeds only if it is empty, as after a delete
}

// Publish adds a version's row, and lets go of the files past the newest few.
func (w *Writer) Publish(ctx context.Context, tx *db.Tx, id int64, v Version) error {
	s := w.store
	_, err := tx.Exec(ctx, `
		INSERT INTO task_versions (task_id, number, name, has_file, size, diff_size, sequence, data_time, published_at,
			nodes, ways, relations, created, modified, deleted, feed_time, last_modified, encoding, crc)
		VALUES ($1, $2, $3, TRUE, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18)`,
		id, v.Number, v.Name, v.Size, v.DiffSize, v.Sequence, v.DataTime, v.Published,
		v.Nodes, v.Ways, v.Relations, v.Created, v.Modified, v.Deleted, v.FeedTime, v.LastModified, v.Encoding, v.CRC)
	if err != nil {
		return err
	}
	retired, err := db.All[string](ctx, tx, `
		UPDATE task_versions SET has_file = FALSE WHERE task_id = $1 AND has_file AND number <= $2 RETURNING name`,
		id, v.Number-int64(s.cfg.KeepVersions))
	tx.AfterCommit(func() {
		s.log.Debug("published", "task", id, "version", v.Number, "sequence", v.Sequence, "bytes", v.Size)
		for _, name := range retired {
			s.remove(s.filePath(id, name))
		}
	})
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
