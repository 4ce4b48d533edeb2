package extract

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"freshet/core/db"
	"freshet/core/disk"
	"freshet/core/extract/internal/source"
	"freshet/core/osm"
	"freshet/core/osm/area"
)

const (
	sourcesEvery = 2 * time.Second
	tidyEvery    = 2 * time.Second
	pruneEvery   = 10 * time.Minute
	longestDraft = 12 * time.Hour
	keepRuns     = 7 * 24 * time.Hour
)

// unexpired includes paused extracts, which resume from their sources. $1 is the time.
const unexpired = ` FROM tasks WHERE expirationDate IS NULL OR expirationDate > $1`

func (s *Service) usedSets(ctx context.Context) ([]source.Set, error) {
	return db.All[source.Set](ctx, s.db, `SELECT sources`+unexpired+` UNION SELECT fetching FROM task_gaps`, time.Now())
}

func (s *Service) tidySources(ctx context.Context) error {
	sets, err := s.usedSets(ctx)
	if err != nil {
		return err
	}
	return s.sources.Tidy(ctx, sets)
}

func (s *Service) moveSources(ctx context.Context) error {
	sets, err := s.usedSets(ctx)
	for _, set := range sets {
		moveErr := s.sources.MoveForward(ctx, set, func() (osm.Box, error) { return s.bounds(ctx) })
		if errors.Is(moveErr, source.ErrRegionGone) {
			_, moveErr = s.db.Exec(ctx, `UPDATE tasks SET sources = '', `+restart+` WHERE sources = $1`, set)
		}
		err = errors.Join(err, moveErr)
	}
	return err
}

func (s *Service) bounds(ctx context.Context) (osm.Box, error) {
	bounds := osm.NoBox
	texts, err := db.All[string](ctx, s.db, `SELECT `+storedArea+unexpired, time.Now())
	for _, text := range texts {
		a, err := area.Load(text)
		if err != nil {
			return bounds, err
		}
		bounds = bounds.Union(a.Bounds())
	}
	return bounds, err
}

// prune removes old runs, old diffs, and the files of long-expired extracts.
// Rows go before files, so that a crash leaves only files that nothing names.
func (s *Service) prune(ctx context.Context) error {
	if err := s.forgetIdle(ctx); err != nil || !s.runner.Node.Leads() {
		return err
	}
	now := time.Now()
	if _, err := s.db.Exec(ctx, `DELETE FROM taskstats WHERE timestamp < $1`, now.Add(-min(keepRuns, s.cfg.KeepDiffs))); err != nil {
		return err
	}
	return s.db.Tx(ctx, func(tx *db.Tx) error { return s.pruneVersions(ctx, tx, now) })
}

// pruneVersions keeps a version as long as its file, and its state as long as the next diff.
func (s *Service) pruneVersions(ctx context.Context, tx *db.Tx, now time.Time) error {
	paths, err := db.AllFunc(ctx, tx, func(row db.Scanner) (paths [2]string, err error) {
		var id int64
		var v Version
		err = row.Scan(&id, &v.name)
		return [2]string{s.filePath(id, v), s.diffPath(id, v)}, err
	}, `DELETE FROM task_versions WHERE task_id IN (SELECT id FROM tasks WHERE remove_at < $1) OR NOT has_file AND EXISTS (
			SELECT 1 FROM task_versions next
			WHERE next.task_id = task_versions.task_id AND next.published_at < $2 AND next.number = (
				SELECT MIN(number) FROM task_versions later WHERE later.task_id = task_versions.task_id AND later.number > task_versions.number))
		RETURNING task_id, name`, now, now.Add(-s.cfg.KeepDiffs))
	tx.AfterCommit(func() {
		for _, pair := range paths {
			s.logLeftover(errors.Join(os.RemoveAll(pair[0]), os.RemoveAll(pair[1])))
		}
	})
	return err
}

// forgetIdle frees the memories of extracts that are not being updated here.
func (s *Service) forgetIdle(ctx context.Context) error {
	ids, err := db.All[int64](ctx, s.db, `SELECT id FROM tasks WHERE `+active, time.Now())
	wanted := setOf(ids)
	for _, cache := range []*sync.Map{&s.memories, &s.deletes} {
		for id := range cache.Range {
			if err == nil && (!wanted[id.(int64)] || !s.runner.Node.Owns(id.(int64))) {
				cache.Delete(id)
			}
		}
	}
	return err
}

// sweep removes the files that a killed process wrote and never recorded, or
// gave up and never removed. Recent files of live nodes may be about to be recorded.
func (s *Service) sweep(ctx context.Context) error {
	folders, err := os.ReadDir(s.root())
	for _, folder := range folders {
		if id, notID := strconv.ParseInt(folder.Name(), 10, 64); notID == nil {
			err = errors.Join(err, s.sweepFolder(ctx, id))
		}
	}
	return err
}

func (s *Service) sweepFolder(ctx context.Context, id int64) error {
	versions, err := db.AllFunc(ctx, s.db, scanVersion, selectVersions, id)
	if err != nil {
		return err
	}
	named := map[string]bool{}
	for _, v := range versions {
		named[s.filePath(id, v)], named[s.diffPath(id, v)] = v.HasFile, true
	}
	recent := s.runner.Node.Members()[0].Joined
	if time.Since(recent) > longestDraft {
		recent = time.Now().Add(-longestDraft)
	}
	return disk.Sweep(s.folder(id), func(name string) bool {
		path := filepath.Join(s.folder(id), name)
		if named[path] {
			return true
		}
		info, err := os.Stat(path)
		return err != nil || info.ModTime().After(recent)
	})
}

func setOf[T comparable](values []T) map[T]bool {
	set := make(map[T]bool, len(values))
	for _, value := range values {
		set[value] = true
	}
	return set
}
