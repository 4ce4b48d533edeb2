package build

import (
	"context"
	"errors"
	"slices"
	"time"

	"freshet/core/cluster"
	"freshet/core/db"
	"freshet/core/extract/internal/artifact"
	"freshet/core/extract/internal/catalog"
	"freshet/core/extract/internal/source"
	"freshet/core/osm"
	"freshet/core/osm/area"
)

const (
	sourcesEvery = 2 * time.Second
	pruneEvery   = 10 * time.Minute
	keepRuns     = 7 * 24 * time.Hour
)

// upkeep moves the sources forward, and removes what is no longer needed.
type upkeep struct {
	node       *cluster.Node
	mover      *source.Mover
	pruner     *source.Pruner
	files      *artifact.Store
	writer     *artifact.Writer
	selections *selections
	keepRuns   time.Duration
}

func (u *upkeep) usedSets(ctx context.Context) ([]source.Set, error) {
	return db.All[source.Set](ctx, u.node.DB, `SELECT sources FROM task_progress JOIN tasks ON id = task_id WHERE `+catalog.Unexpired+`
		UNION SELECT fetching FROM task_gaps`, time.Now())
}

func (u *upkeep) pruneSources(ctx context.Context) error {
	sets, err := u.usedSets(ctx)
	if err != nil {
		return err
	}
	return u.pruner.Prune(ctx, sets)
}

// prepareSources comes behind the first cuts, which would otherwise share the CPUs with it.
func (u *upkeep) prepareSources(ctx context.Context) error {
	sets, err := db.All[source.Set](ctx, u.node.DB, `
		SELECT sources FROM task_progress JOIN tasks ON id = task_id WHERE version > 0 AND `+catalog.Unexpired+`
		EXCEPT SELECT sources FROM task_progress WHERE stage = $2`, time.Now(), catalog.BuildStage)
	for _, set := range sets {
		err = errors.Join(err, u.mover.Prepare(ctx, set))
	}
	return err
}

func (u *upkeep) moveSources(ctx context.Context) error {
	sets, err := u.usedSets(ctx)
	for _, set := range sets {
		moveErr := u.mover.MoveForward(ctx, set, func() (osm.Box, error) { return u.bounds(ctx) })
		if errors.Is(moveErr, source.ErrRegionGone) {
			_, moveErr = u.node.DB.Exec(ctx, `UPDATE task_progress SET sources = '', `+catalog.Restart+` WHERE sources = $1`, set)
		}
		err = errors.Join(err, moveErr)
	}
	return err
}

func (u *upkeep) bounds(ctx context.Context) (osm.Box, error) {
	bounds := osm.NoBox
	texts, err := db.All[string](ctx, u.node.DB, `SELECT `+catalog.AreaText+` FROM tasks WHERE `+catalog.Unexpired, time.Now())
	for _, text := range texts {
		a, err := area.Load(text)
		if err != nil {
			return bounds, err
		}
		bounds = bounds.Union(a.Bounds())
	}
	return bounds, err
}

// prune frees the caches of extracts that are not being updated here. The leader also
// removes old runs and versions.
func (u *upkeep) prune(ctx context.Context) error {
	active, err := db.All[int64](ctx, u.node.DB, `SELECT id FROM tasks WHERE `+catalog.Active+` ORDER BY id`, time.Now())
	if err != nil {
		return err
	}
	keep := func(id int64) bool {
		_, found := slices.BinarySearch(active, id)
		return found && u.node.Owns(id)
	}
	u.selections.forget(keep)
	u.writer.Forget(keep)
	if !u.node.Leads() {
		return nil
	}
	_, err = u.node.DB.Exec(ctx, `DELETE FROM taskstats WHERE timestamp < $1`, time.Now().Add(-u.keepRuns))
	return errors.Join(err, u.files.Prune(ctx))
}

func (u *upkeep) sweep(ctx context.Context) error {
	return u.files.Sweep(ctx, u.node.Members()[0].Joined)
}
