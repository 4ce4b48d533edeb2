package build

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"time"

	"freshet/core/cluster"
	"freshet/core/db"
	"freshet/core/extract/internal/catalog"
	"freshet/core/extract/internal/source"
	"freshet/core/jobs"
	"freshet/core/retry"
)

const dispatchEvery = 200 * time.Millisecond

// claim is the token that a round's extracts carry, and its job's argument.
type claim string

// dispatcher starts rounds, and stops those that are no longer wanted.
type dispatcher struct {
	node     *cluster.Node
	reader   *source.Reader
	stages   map[catalog.Stage]*jobs.Kind[claim]
	updaters int      // update rounds that can run at once
	running  sync.Map // the context.CancelFunc of each round on this node, by claim
}

// run rests afterwards, since every request and every outcome wakes it.
func (d *dispatcher) run(ctx context.Context) error {
	began := time.Now()
	err := errors.Join(d.cancelOrphans(ctx), d.freeRevoked(ctx), d.dispatch(ctx))
	retry.Sleep(ctx, min(3*time.Since(began), dispatchEvery/4))
	return err
}

// lease is a claimed row of task_progress.
type lease struct {
	ID      int64
	Claim   claim
	Stage   catalog.Stage
	Sources source.Set
}

// NextRun returns when an extract is due again. It falls on a coarse grid,
// so that extracts meet in the same rounds.
func NextRun(interval time.Duration) time.Time {
	interval = max(interval, time.Second)
	return time.Now().Add(interval).Truncate(interval / 10)
}

// group is the extracts that can share a round.
type group struct {
	stage   catalog.Stage
	sources source.Set
}

// waiting is an extract that is due.
type waiting struct {
	ID              int64
	Sources         source.Set
	Owner           int64
	MinInterval     time.Duration
	Asked, CaughtUp time.Time
	Uncut           bool // it has no file that can be updated
}

// dispatch starts a round for each group of extracts that are due.
func (d *dispatcher) dispatch(ctx context.Context) error {
	due, err := db.All[waiting](ctx, d.node.DB, `
		SELECT task_id AS id, sources, owner_id AS owner, asked_at AS asked, caught_up_at AS caught_up,
			COALESCE((SELECT min_interval FROM users WHERE users.id = owner_id), 0) * 1000000000 AS min_interval, fingerprint = '' OR NOT EXISTS (
			SELECT 1 FROM task_versions v WHERE v.task_id = task_progress.task_id AND v.number = task_progress.version) AS uncut
		FROM task_progress JOIN tasks ON tasks.id = task_id
		WHERE claim = '' AND (next_run_at IS NULL OR next_run_at <= $1) AND `+catalog.Active+` ORDER BY next_run_at NULLS FIRST, task_id`, time.Now())
	if due = slices.DeleteFunc(due, waiting.isTooSoon); err != nil || len(due) == 0 {
		return err
	}
	groups, err := d.group(ctx, due)
	if err != nil || len(groups) == 0 {
		return err
	}
	return d.node.DB.Tx(ctx, func(tx *db.Tx) error {
		for g, ids := range groups {
			if err := d.startRound(ctx, tx, g, ids); err != nil {
				return err
			}
		}
		return nil
	})
}

// group holds back extracts whose round would only wait: while others of their sources are being
// fetched or cut, or all updaters are at work. All that come due meanwhile share the next round.
func (d *dispatcher) group(ctx context.Context, due []waiting) (map[group][]int64, error) {
	busy, updates := map[group]bool{}, 0
	leases, err := db.All[lease](ctx, d.node.DB, `
		SELECT MIN(task_id) AS id, claim, stage, sources FROM task_progress WHERE claim <> '' AND stage <> $1 GROUP BY claim, stage, sources`, catalog.PlanStage)
	if err != nil {
		return nil, err
	}
	for _, l := range slices.DeleteFunc(leases, func(l lease) bool { return !d.isOurs(l.ID, l.Stage) }) {
		if l.Stage == catalog.UpdateStage {
			updates++
		} else {
			busy[group{l.Stage, l.Sources}] = true
		}
	}
	owned, err := d.ownedRounds(ctx)
	if err != nil {
		return nil, err
	}
	groups, onDisk := map[group][]int64{}, map[source.Set]bool{}
	for _, e := range due {
		if _, known := onDisk[e.Sources]; !known {
			if onDisk[e.Sources], err = d.reader.Ready(ctx, e.Sources); err != nil {
				return nil, err
			}
		}
		g := group{nextStage(e, onDisk[e.Sources]), e.Sources}
		mustWait := busy[g] || g.stage == catalog.UpdateStage && updates >= d.updaters
		if !mustWait && d.isOurs(e.ID, g.stage) && owned.join(ownerStage{e.Owner, g.stage}, string(g.sources)) {
			groups[g] = append(groups[g], e.ID)
		}
	}
	return groups, nil
}

func (d *dispatcher) isOurs(id int64, next catalog.Stage) bool {
	if next == catalog.FetchStage {
		return d.node.Leads()
	}
	return d.node.Owns(id)
}

func nextStage(e waiting, sourcesOnDisk bool) catalog.Stage {
	switch {
	case e.Sources == "":
		return catalog.PlanStage
	case !sourcesOnDisk:
		return catalog.FetchStage
	case e.Uncut:
		return catalog.BuildStage
	}
	return catalog.UpdateStage
}

func (d *dispatcher) startRound(ctx context.Context, tx *db.Tx, g group, ids []int64) error {
	token, now := claim(rand.Text()), time.Now()
	for some := range slices.Chunk(ids, 500) {
		args := []any{now, token, g.stage, g.sources}
		for _, id := range some {
			args = append(args, id)
		}
		_, err := tx.Exec(ctx, `
			UPDATE task_progress SET claim = $2, stage = $3, revoked = FALSE, next_run_at = NULL, fetched = 0, fetch_size = 0, downloading = FALSE
			WHERE claim = '' AND sources = $4 AND `+catalog.IsActive+` AND task_id IN (`+db.List(4, len(some))+`)`, args...)
		if err != nil {
			return err
		}
	}
	return d.stages[g.stage].Enqueue(ctx, tx, token)
}

// cancelOrphans stops the rounds whose extracts have all been deleted or changed.
func (d *dispatcher) cancelOrphans(ctx context.Context) error {
	running := map[claim]context.CancelFunc{}
	for token, cancel := range d.running.Range {
		running[token.(claim)] = cancel.(context.CancelFunc)
	}
	if len(running) == 0 {
		return nil
	}
	wanted, err := db.All[claim](ctx, d.node.DB, `SELECT DISTINCT claim FROM task_progress WHERE claim <> '' AND NOT revoked AND `+catalog.IsActive, time.Now())
	for token, cancel := range running {
		if err == nil && !slices.Contains(wanted, token) {
			cancel()
		}
	}
	return err
}

// freeRevoked lets a changed extract leave a round that is doing nothing to its
// file: one that only fetches, or has not begun and so will pass it over.
func (d *dispatcher) freeRevoked(ctx context.Context) error {
	revoked, err := db.All[lease](ctx, d.node.DB, `SELECT task_id AS id, claim, stage, sources FROM task_progress WHERE claim <> '' AND revoked`)
	for _, h := range revoked {
		if _, running := d.running.Load(h.Claim); err == nil && (!running || h.Stage == catalog.FetchStage) {
			_, err = d.node.DB.Exec(ctx, `UPDATE task_progress SET claim = '', stage = '' WHERE task_id = $1 AND claim = $2`, h.ID, h.Claim)
		}
	}
	return err
}
