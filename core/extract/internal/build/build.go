// Package build cuts extracts and keeps them current.
//
// Work happens in rounds. A round claims the extracts that are due and have the same
// sources, so that they share each fetch and each pass, and no extract is in two rounds
// at once. A new version is published only while that claim holds.
//
// Of several nodes each updates the extracts that it owns, and so keeps their
// selections in memory. The leader looks after the sources.
package build

import (
	"context"
	"log/slog"
	"time"

	"freshet/core/cluster"
	"freshet/core/extract/internal/artifact"
	"freshet/core/extract/internal/catalog"
	"freshet/core/extract/internal/quota"
	"freshet/core/extract/internal/source"
	"freshet/core/jobs"
)

// Config is what the work on extracts needs.
type Config struct {
	Node    *cluster.Node
	Catalog *catalog.Catalog
	Sources *source.Manager
	Files   *artifact.Store
	Log     *slog.Logger

	Workers     int           // extracts that are patched at once
	SourceCheck time.Duration // between checks for a region's daily diffs
	KeepDiffs   time.Duration

	Describe  func(error) string    // for anyone to read
	Published func(catalog.Extract) // is told of each new version
}

// Start adds the work to the runner. It returns a function that has it look at once
// for extracts that are due.
func Start(cfg Config, runner *jobs.Runner) (wake func()) {
	node, sources, writer := cfg.Node, cfg.Sources, artifact.NewWriter(cfg.Files)
	updaters := cfg.Workers + 1 // one may be waiting for the feed
	d := &dispatcher{node: node, reader: sources.Reader, updaters: updaters, stages: map[catalog.Stage]*jobs.Kind[claim]{}}
	dispatch := runner.Every("extract dispatch", dispatchEvery, d.run)

	limits := quota.Sources{DB: node.DB, Budget: sources.Budget}
	n := &neighbours{quota: limits, db: node.DB, catalog: cfg.Catalog, budget: sources.Budget, downloader: sources.Downloader, log: cfg.Log, describe: cfg.Describe, dispatch: dispatch}
	addNeighbours := runner.OnLeader("extract neighbours", neighboursEvery, n.addAll)

	cache := &selections{catalog: cfg.Catalog, writer: writer}
	u := &upkeep{node: node, mover: sources.Mover, pruner: sources.Pruner, files: cfg.Files, writer: writer, selections: cache, keepRuns: min(keepRuns, cfg.KeepDiffs)}
	runner.OnLeader("extract sources", min(cfg.SourceCheck, sourcesEvery), u.moveSources)
	runner.OnLeader("prepare sources", sourcesEvery, u.prepareSources)
	runner.Every("prune sources", sourcesEvery, u.pruneSources)
	runner.Every("extract prune", max(time.Second, min(cfg.KeepDiffs/10, pruneEvery)), u.prune)
	runner.OnLeader("extract sweep", 24*time.Hour, u.sweep)

	re := &reencoder{db: node.DB, catalog: cfg.Catalog, writer: writer, published: cfg.Published, lost: map[string]bool{}}
	runner.OnLeader("extract reencode", reencodeEvery, re.reencodeAll)

	w := &worker{
		db: node.DB, catalog: cfg.Catalog, sources: sources, writer: writer, selections: cache, running: &d.running,
		slots: newSlots(cfg.Workers), quota: limits, dispatch: dispatch,
		recorder: &recorder{
			db: node.DB, writer: writer, selections: cache, log: cfg.Log, describe: cfg.Describe, published: cfg.Published,
			dispatch: dispatch, addNeighbours: addNeighbours,
		},
	}
	register := func(stage catalog.Stage, workers int, work func(*round, context.Context)) {
		spec := jobs.Spec{Name: "extract_" + string(stage), Workers: workers, Local: true}
		d.stages[stage] = jobs.Register(runner, spec, func(ctx context.Context, c claim) error { return w.run(ctx, c, work) })
	}
	register(catalog.PlanStage, 1, (*round).plan)
	register(catalog.FetchStage, 1, (*round).fetch)
	register(catalog.BuildStage, cfg.Workers/2, (*round).build)
	register(catalog.UpdateStage, updaters, (*round).update)
	return dispatch.Wake
}
