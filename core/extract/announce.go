package extract

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"freshet/core/cluster"
	"freshet/core/db"
	"freshet/core/extract/internal/artifact"
	"freshet/core/extract/internal/catalog"
	"freshet/core/extract/internal/changes"
	"freshet/core/extract/internal/gis"
	"freshet/core/fault"
	"freshet/core/jobs"
	"freshet/core/outbox"
	"freshet/core/store"
)

// Changed is the event of a new version.
const Changed = "extract.changed"

const announceRetry = 3 * time.Second

// An announcement waits so long for the newest version's totals, and then tells of the last that has them.
const countPatience = 10 * time.Second

// announcer has the GIS files of each extract's newest version made, copies the version to
// its store, and then tells of it.
// The leader announces an extract whenever announced < counted, so that the message has the totals.
type announcer struct {
	node     *cluster.Node
	catalog  *catalog.Catalog
	files    *artifact.Store
	totals   changes.Totals
	gis      *gis.Store
	stores   map[string]store.Store
	outbox   *outbox.Outbox
	log      *slog.Logger
	describe func(error) string

	awaitingCount sync.Map // since when, by extract

	// These are by store.
	ticks     map[string]*jobs.Tick
	exporters map[string]exporter
	prepared  map[string]preparations
}

// start gives each store a loop of its own, so that one that is down holds up no other.
func (a *announcer) start(runner *jobs.Runner) {
	a.ticks, a.exporters, a.prepared = map[string]*jobs.Tick{}, map[string]exporter{}, map[string]preparations{}
	for _, name := range append(slices.Collect(maps.Keys(a.stores)), "") {
		a.prepared[name] = preparations{}
		a.exporters[name] = exporter{a.files, a.stores[name], a.node.Dir, map[int64]int64{}}
		a.ticks[name] = runner.OnLeader("announce extracts "+name, announceRetry, func(ctx context.Context) error { return a.announceAll(ctx, name) })
	}
}

func (a *announcer) wake(store string) {
	if tick := a.ticks[store]; tick != nil {
		tick.Wake()
	}
}

// announces reports whether anyone waits for an extract's versions.
func (a *announcer) announces(e Extract) bool {
	return e.Store != "" || e.Formats != "" || a.outbox.Wants(Changed)
}

// announceAll takes only the newest version of each extract, so those that pile
// up behind an outage collapse.
func (a *announcer) announceAll(ctx context.Context, store string) error {
	ids, err := db.All[int64](ctx, a.node.DB, `SELECT id FROM tasks JOIN task_progress ON task_id = id 
		WHERE store = $1 AND announced < counted AND ($2 OR formats <> '' OR id IN (SELECT task_id FROM webhooks)) ORDER BY id`, store, store != "" || a.outbox.Wants(Changed))
	if err != nil {
		return err
	}
	a.prepared[store].keepOnly(ids)
	for _, id := range ids {
		if announceErr := a.announce(ctx, id, store); fault.CodeOf(announceErr) != fault.NotFound {
			err = cmp.Or(err, announceErr)
		}
	}
	return err
}

// hasStore is a condition on task_progress: the extract $1 still has the store $2.
const hasStore = `task_id IN (SELECT id FROM tasks WHERE id = $1 AND store = $2)`

func (a *announcer) announce(ctx context.Context, id int64, store string) error {
	e, err := a.catalog.Get(ctx, id)
	if err != nil || e.Store != store || !e.HasFile() {
		return err
	}
	counted, err := a.lastCounted(ctx, e)
	if err != nil || a.awaitsCount(e, counted) {
		return err
	}
	e.Current = counted
	p := a.preparationOf(ctx, e)
	if p == nil {
		return nil
	}
	newest := e.Current.Number
	e.Current = p.of.Current
	if err = a.copyAndTell(ctx, e, p); errors.Is(err, errMoreDiffs) {
		a.wake(e.Store)
		return nil
	}
	if newest > e.Current.Number { // the newest is next, also if the store is down
		a.prepared[store].drop(id)
		a.wake(e.Store)
	}
	return err
}

// awaitsCount keeps the end of an outage from announcing a version that is already replaced.
func (a *announcer) awaitsCount(e Extract, counted Version) bool {
	if counted.Number < e.Current.Number {
		since, _ := a.awaitingCount.LoadOrStore(e.ID, time.Now())
		return time.Since(since.(time.Time)) < countPatience
	}
	a.awaitingCount.Delete(e.ID)
	return false
}

func (a *announcer) lastCounted(ctx context.Context, e Extract) (Version, error) {
	number, err := db.One[int64](ctx, a.node.DB, `SELECT counted FROM task_progress WHERE task_id = $1`, e.ID)
	if err != nil || number == e.Current.Number {
		return e.Current, catalog.OrNoTask(err, e.ID)
	}
	return a.files.Find(ctx, e.ID, number, time.Time{})
}

// preparationOf returns the version to announce with its GIS files, or nil until they are made.
func (a *announcer) preparationOf(ctx context.Context, e Extract) *preparation {
	all := a.prepared[e.Store]
	if p := all[e.ID]; p != nil && !p.serves(e) {
		all.drop(e.ID)
	}
	if e.Formats == "" {
		return &preparation{of: e}
	}
	if all[e.ID] == nil {
		all[e.ID] = prepare(ctx, a.gis, e, func() { a.wake(e.Store) })
	}
	if !isClosed(all[e.ID].done) {
		return nil
	}
	return all[e.ID]
}

func (a *announcer) copyAndTell(ctx context.Context, e Extract, p *preparation) error {
	if e.Store != "" {
		defer a.requeueStaleExport(e)
		if err := a.exporters[e.Store].export(ctx, e, p.files); errors.Is(err, errMoreDiffs) {
			return err
		} else if err != nil {
			return a.noteStoreError(ctx, e, err)
		}
	}
	message, err := a.changeMessage(ctx, e, p)
	if err != nil {
		return err
	}
	for format, cause := range p.failures {
		a.log.Warn("a version is announced without a GIS file", "task", e.ID, "format", format.Name(), "error", cause)
	}
	defer a.prepared[e.Store].drop(e.ID)
	return a.node.DB.Tx(ctx, func(tx *db.Tx) error {
		// If the formats have changed meanwhile, the version stays to be announced with the new ones.
		rows, err := tx.Exec(ctx, `UPDATE task_progress SET announced = $3, reported = $3, store_error = '' WHERE `+hasStore+` AND announced < $3
			AND task_id IN (SELECT id FROM tasks WHERE id = $1 AND formats = $4)`, e.ID, e.Store, e.Current.Number, e.Formats)
		if err != nil || rows == 0 {
			return err
		}
		return a.outbox.Announce(ctx, tx, message)
	})
}

// requeueStaleExport has the newest version copied again if this node, waking from a
// freeze, may have put an older one over it. That is the one write a stale node must make.
func (a *announcer) requeueStaleExport(e Extract) {
	ctx, cancel := context.WithTimeout(context.Background(), announceRetry)
	defer cancel()
	if _, err := a.node.DB.Exec(ctx, `UPDATE task_progress SET announced = $2 WHERE task_id = $1 AND announced > $2`, e.ID, e.Current.Number); err != nil {
		a.log.Warn("a store's copy could not be checked for being the newest", "task", e.ID, "error", err)
	}
}

func (a *announcer) noteStoreError(ctx context.Context, e Extract, cause error) error {
	message := a.describe(cause)
	if ctx.Err() != nil || message == e.StoreError || fault.CodeOf(cause) == fault.NotFound {
		return nil
	}
	a.log.Warn("a version could not be copied to its store", "task", e.ID, "store", e.Store, "error", cause)
	_, err := a.node.DB.Exec(ctx, `UPDATE task_progress SET store_error = $3 WHERE `+hasStore, e.ID, e.Store, message)
	return err
}
