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
)

const dispatchEvery = 200 * time.Millisecond

// claim is the token that a round's extracts carry, and its job's argument.
type claim string

// dispatcher starts rounds, and stops those that are no longer wanted.
type dispatcher struct {
	node    *cluster.Node
	catalog *catalog.Catalog
	reader  *source.Reader
	stages  map[catalog.Stage]*jobs.Kind[claim]
	running sync.Map // the context.CancelFunc of each round on this node, by claim
}

func (d *dispatcher) run(ctx context.Context) error {
	return errors.Join(d.cancelOrphans(ctx), d.freeRevoked(ctx), d.dispatch(ctx))
}

// lease is a claimed row of task_progress.
type lease struct {
	ID      int64
	Claim   claim
	Stage   catalog.Stage
	Sources source.Set
}

const selectLeases = `SELECT task_id AS id, claim, stage, sources FROM task_progress WHERE claim <> '' AND `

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

// dispatch starts a round for each group of extracts that are due.
func (d *dispatcher) dispatch(ctx context.Context) error {
	due, err := d.catalog.Where(ctx, `claim = '' AND `+catalog.Active+` AND (next_run_at IS NULL OR next_run_at <= $1)`, time.Now())
	if err != nil || len(due) == 0 {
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

// group holds back new extracts while others of their sources are being fetched
// or cut, so that all that arrive meanwhile share the next round's passes.
func (d *dispatcher) group(ctx context.Context, due []catalog.Extract) (map[group][]int64, error) {
	busy := map[group]bool{}
	leases, err := db.All[lease](ctx, d.node.DB, selectLeases+`stage IN ($1, $2)`, catalog.FetchStage, catalog.BuildStage)
	if err != nil {
		return nil, err
	}
	for _, l := range leases {
		if d.isOurs(l.ID, l.Stage) {
			busy[group{l.Stage, l.Sources}] = true
		}
	}
	groups, onDisk := map[group][]int64{}, map[source.Set]bool{}
	for _, e := range due {
		if _, known := onDisk[e.Sources]; !known {
			if onDisk[e.Sources], err = d.reader.Ready(ctx, e.Sources); err != nil {
				return nil, err
			}
		}
		if g := (group{nextStage(e, onDisk[e.Sources]), e.Sources}); !busy[g] && d.isOurs(e.ID, g.stage) {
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

func nextStage(e catalog.Extract, sourcesOnDisk bool) catalog.Stage {
	switch {
	case e.Sources == "":
		return catalog.PlanStage
	case !sourcesOnDisk:
		return catalog.FetchStage
	case !e.HasFile() || e.Fingerprint == "":
		return catalog.BuildStage
	}
	return catalog.UpdateStage
}

func (d *dispatcher) startRound(ctx context.Context, tx *db.Tx, g group, ids []int64) error {
	token, now := claim(rand.Text()), time.Now()
	for _, id := range ids {
		_, err := tx.Exec(ctx, `
			UPDATE task_progress SET claim = $3, stage = $4, revoked = FALSE, next_run_at = NULL, fetched = 0, fetch_size = 0
			WHERE task_id = $2 AND claim = '' AND sources = $5 AND `+catalog.IsActive, now, id, token, g.stage, g.sources)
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
	revoked, err := db.All[lease](ctx, d.node.DB, selectLeases+`revoked`)
	for _, h := range revoked {
		if _, running := d.running.Load(h.Claim); err == nil && (!running || h.Stage == catalog.FetchStage) {
			_, err = d.node.DB.Exec(ctx, `UPDATE task_progress SET claim = '', stage = '' WHERE task_id = $1 AND claim = $2`, h.ID, h.Claim)
		}
	}
	return err
}
