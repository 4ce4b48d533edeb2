package changes

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"freshet/core/db"
	"freshet/core/extract/internal/artifact"
	"freshet/core/fault"
	"freshet/core/jobs"
	"freshet/core/osm/change"
)

const (
	countEvery = time.Second
	// So many versions of an extract are counted in its turn, so that a backlog holds up no other.
	versionsInTurn = 200
	// A new cut of a large extract may take long to count, so those above this size have a loop of their own.
	smallBytes = 16 << 20
	// A failure that may pass is tried so often before the version is left without totals.
	attempts = 5
)

// Counter stores the totals of each version. It follows the updates, and so never delays one.
// The leader counts an extract whenever counted < version.
type Counter struct {
	DB      *db.DB
	Reader  *Reader
	Log     *slog.Logger
	Counted func(store string) // is told the store of an extract whose count has moved on

	ticks    [2]*jobs.Tick
	failures sync.Map // how many in a row, by extract
}

// Start adds the work to the runner.
func (c *Counter) Start(runner *jobs.Runner) {
	c.ticks[0] = runner.OnLeader("count small extracts", countEvery, func(ctx context.Context) error { return c.countAll(ctx, 0, smallBytes) })
	c.ticks[1] = runner.OnLeader("count large extracts", countEvery, func(ctx context.Context) error { return c.countAll(ctx, smallBytes+1, math.MaxInt64) })
}

// Wake has new versions counted at once.
func (c *Counter) Wake() {
	for _, tick := range c.ticks {
		tick.Wake()
	}
}

// uncounted is an extract with versions that are yet to be counted.
type uncounted struct {
	ID, Counted, Version int64
	Store                string
}

func (c *Counter) countAll(ctx context.Context, fromSize, toSize int64) error {
	due, err := db.All[uncounted](ctx, c.DB, `SELECT t.id, p.counted, p.version, t.store FROM task_progress p JOIN tasks t ON t.id = p.task_id
		JOIN task_versions v ON v.task_id = t.id AND v.number = p.version WHERE p.counted < p.version AND v.size BETWEEN $1 AND $2 ORDER BY t.id`, fromSize, toSize)
	for _, e := range due {
		err = cmp.Or(c.count(ctx, e), err)
	}
	return err
}

func (c *Counter) count(ctx context.Context, e uncounted) error {
	versions, err := c.Reader.Files.Between(ctx, e.ID, e.Counted, e.Version, versionsInTurn)
	if len(versions) == 0 {
		return err
	}
	walk := &walk{reader: c.Reader, id: e.ID}
	defer walk.close()
	var rows [][]any
	for _, v := range slices.Backward(versions) {
		totals, err := walk.back(ctx, v)
		switch code := fault.CodeOf(err); {
		case ctx.Err() != nil || code == fault.Unavailable:
			return err
		case err != nil && code != fault.NotFound && code != fault.TooLarge:
			if c.failed(e.ID) < attempts {
				return err
			}
			c.Log.Warn("the changes of a version could not be counted", "task", e.ID, "version", v.Number, "error", err)
		}
		rows = append(rows, rowsOf(e.ID, v, totals)...)
	}
	c.failures.Delete(e.ID)
	return c.DB.Tx(ctx, func(tx *db.Tx) error {
		moved, err := tx.Exec(ctx, `UPDATE task_progress SET counted = $3 WHERE task_id = $1 AND counted = $2`, e.ID, e.Counted, versions[len(versions)-1].Number)
		if moved == 0 {
			return err
		}
		tx.AfterCommit(func() { c.Counted(e.Store) })
		return tx.Insert(ctx, "task_totals ("+totalColumns+")", rows, "")
	})
}

// failed counts a failure, and returns how many there have been.
func (c *Counter) failed(id int64) int32 {
	count, _ := c.failures.LoadOrStore(id, new(atomic.Int32))
	return count.(*atomic.Int32).Add(1)
}

// walk goes back through an extract's versions, so that each record is read once.
type walk struct {
	reader *Reader
	id     int64

	state *change.State // nil until it is needed, and after a failure
	file  *artifact.File
}

// back returns the totals of a version, which must be the one before that of the last call.
func (w *walk) back(ctx context.Context, v artifact.Version) (totals change.Totals, err error) {
	defer func() {
		if err != nil {
			w.close()
		}
	}()
	defer fault.Recover(&err)
	step, err := w.reader.step(ctx, w.id, []artifact.Version{v}, context.Cause)
	if err == nil && w.state == nil {
		w.state, w.file, err = w.reader.open(ctx, w.id, v.Number, context.Cause)
	}
	if err != nil {
		return nil, err
	}
	list, err := w.state.Compare(ctx, step)
	if err != nil {
		return nil, err
	}
	w.state.Undo(step)
	return list.Totals, nil
}

func (w *walk) close() {
	if w.state != nil {
		_, w.state = w.file.Close(), nil // only read from
	}
}
