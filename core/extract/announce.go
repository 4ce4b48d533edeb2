package extract

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"freshet/core/cluster"
	"freshet/core/db"
	"freshet/core/extract/internal/artifact"
	"freshet/core/extract/internal/catalog"
	"freshet/core/fault"
	"freshet/core/jobs"
	"freshet/core/outbox"
	"freshet/core/store"
)

// Changed is the event of a new version.
const Changed = "extract.changed"

const announceRetry = 3 * time.Second

// announcer copies each extract's newest version to its store, and then tells of it.
// The leader announces an extract whenever announced < version.
type announcer struct {
	node     *cluster.Node
	catalog  *catalog.Catalog
	files    *artifact.Store
	stores   map[string]store.Store
	outbox   *outbox.Outbox
	log      *slog.Logger
	describe func(error) string

	// These are by store.
	ticks     map[string]*jobs.Tick
	exporters map[string]exporter
}

// start gives each store a loop of its own, so that one that is down holds up no other.
func (a *announcer) start(runner *jobs.Runner) {
	names := slices.Collect(maps.Keys(a.stores))
	if a.outbox.Wants(Changed) {
		names = append(names, "")
	}
	a.ticks, a.exporters = map[string]*jobs.Tick{}, map[string]exporter{}
	for _, name := range names {
		a.exporters[name] = exporter{a.files, a.stores[name], a.node.Dir, map[int64]int64{}}
		a.ticks[name] = runner.OnLeader("announce extracts "+name, announceRetry, func(ctx context.Context) error { return a.announceAll(ctx, name) })
	}
}

func (a *announcer) wake(e Extract) {
	if tick := a.ticks[e.Store]; tick != nil {
		tick.Wake()
	}
}

// announceAll takes only the newest version of each extract, so those that pile
// up behind an outage collapse.
func (a *announcer) announceAll(ctx context.Context, store string) error {
	ids, err := db.All[int64](ctx, a.node.DB, `SELECT id FROM tasks JOIN task_progress ON task_id = id WHERE store = $1 AND announced < version ORDER BY id`, store)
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
	if store != "" {
		defer a.requeueStaleExport(e)
		if err := a.exporters[store].export(ctx, e); errors.Is(err, errMoreDiffs) {
			a.wake(e)
			return nil
		} else if err != nil {
			return a.noteStoreError(ctx, e, err)
		}
	}
	message, err := a.changeMessage(e)
	if err != nil {
		return err
	}
	return a.node.DB.Tx(ctx, func(tx *db.Tx) error {
		rows, err := tx.Exec(ctx, `UPDATE task_progress SET announced = $3, store_error = '' WHERE `+hasStore+` AND announced < $3`, id, store, e.Current.Number)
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

func (a *announcer) changeMessage(e Extract) (outbox.Message, error) {
	v := e.Current
	id := strings.TrimSuffix(fmt.Sprintf("extract-%d-%s-%s", e.ID, v.Name, e.Store), "-")
	fields := map[string]any{
		"event": Changed, "id": id, "taskID": e.ID, "name": e.Name, "version": v.Number, "size": v.Size,
		"URL": e.URL, "versionURL": e.VersionURL(v), "replicationURL": e.FeedURL, "sequence": v.Sequence, "dataTimestamp": v.DataTime,
		"created": v.Created, "modified": v.Modified, "deleted": v.Deleted,
	}
	if e.Store != "" {
		fields["store"], fields["path"], fields["location"] = e.Store, path.Base(e.URL), a.stores[e.Store].URL(path.Base(e.URL))
	}
	body, err := json.Marshal(fields)
	return outbox.Message{
		Event: Changed, Subject: strconv.FormatInt(e.ID, 10), ID: id, Body: body, Collapse: true,
		Attributes: map[string]string{"event": Changed, "name": e.Name},
	}, err
}
