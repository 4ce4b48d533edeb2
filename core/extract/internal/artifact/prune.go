package artifact

import (
	"context"
	"errors"
	"math"
	"os"
	"strconv"
	"time"

	"freshet/core/db"
	"freshet/core/disk"
)

const (
	// A version outlives its replacement by at least this long, so that a download can resume.
	shortestKeep = time.Hour
	// Recent files of a live node may be about to get their row.
	longestDraft = 12 * time.Hour
)

// Prune removes the versions that are past their time, and those of long-expired extracts.
// It looks only at each extract's oldest versions, since there may be millions of others.
func (s *Store) Prune(ctx context.Context) error {
	type candidate struct {
		ID      int64
		Expired bool
	}
	now := time.Now()
	keptFrom := now.Add(-max(s.cfg.KeepDiffs, shortestKeep))
	candidates, err := db.All[candidate](ctx, s.db, `
		SELECT id, (remove_at < $1) IS TRUE AS expired FROM tasks
		JOIN task_versions v ON v.task_id = id AND v.number = (SELECT MIN(number) FROM task_versions WHERE task_id = id)
		WHERE remove_at < $1 OR v.published_at < $2 OR v.encoding < $3`, now, keptFrom, CurrentEncoding)
	for _, c := range candidates {
		if c.Expired {
			err = errors.Join(err, s.pruneBefore(ctx, c.ID, math.MaxInt64, 0))
			continue
		}
		// The whole files of an old encoding go as soon as they may.
		first, firstErr := s.firstKept(ctx, c.ID, keptFrom)
		firstWhole, wholeErr := s.firstKeptWhole(ctx, c.ID)
		if err = errors.Join(err, firstErr, wholeErr); firstErr == nil && wholeErr == nil && first+firstWhole > 0 {
			err = errors.Join(err, s.pruneBefore(ctx, c.ID, first, firstWhole))
		}
	}
	return err
}

// firstKept returns the number of the version that was current at a time, or of the oldest of the
// newest KeepVersions if that is lower. It is 0 if there is no version before that one.
func (s *Store) firstKept(ctx context.Context, id int64, since time.Time) (int64, error) {
	return db.One[int64](ctx, s.db, `
		SELECT CASE WHEN MAX(number) > MIN(number) THEN MAX(number) ELSE 0 END FROM task_versions WHERE task_id = $1
			AND number <= (SELECT number FROM task_versions WHERE task_id = $1 ORDER BY number DESC LIMIT 1 OFFSET $3)
			AND number < COALESCE((SELECT number FROM task_versions WHERE task_id = $1 AND published_at >= $2 ORDER BY number LIMIT 1), $4)`,
		id, since, s.cfg.KeepVersions-1, int64(math.MaxInt64))
}

// firstKeptWhole is firstKept for the files of an old encoding, and 0 if none is left.
func (s *Store) firstKeptWhole(ctx context.Context, id int64) (int64, error) {
	oldest, err := db.All[int](ctx, s.db, `SELECT encoding FROM task_versions WHERE task_id = $1 AND has_file ORDER BY number LIMIT 1`, id)
	if len(oldest) == 0 || oldest[0] == CurrentEncoding {
		return 0, err
	}
	return s.firstKept(ctx, id, time.Now().Add(-shortestKeep))
}

// pruneBefore removes the versions below one number, and the whole files of those below another.
func (s *Store) pruneBefore(ctx context.Context, id, first, firstWhole int64) error {
	return s.db.Tx(ctx, func(tx *db.Tx) error {
		// This locks the row, which a round also does first.
		if _, err := tx.Exec(ctx, `UPDATE task_progress SET history_size = history_size WHERE task_id = $1`, id); err != nil {
			return err
		}
		pruned, err := db.All[Version](ctx, tx, `
			DELETE FROM task_versions WHERE task_id = $1 AND number < $2 RETURNING name, encoding, has_file, history_size`, id, first)
		if err != nil {
			return err
		}
		whole, err := db.All[Version](ctx, tx, `
			UPDATE task_versions SET has_file = FALSE, history_size = diff_size
			WHERE task_id = $1 AND number < $2 AND encoding < $3 AND has_file RETURNING name, size`, id, firstWhole, CurrentEncoding)
		if err != nil {
			return err
		}
		var unused []string
		var freed int64
		for _, v := range pruned {
			unused, freed = append(unused, v.historyFiles()...), freed+v.HistorySize
		}
		for _, v := range whole {
			unused, freed = append(unused, v.Name+wholeSuffix), freed+v.Size
		}
		if first == math.MaxInt64 {
			unused = []string{""}
		}
		tx.AfterCommit(func() { s.remove(id, unused...) })
		_, err = tx.Exec(ctx, `UPDATE task_progress SET history_size = history_size - $2 WHERE task_id = $1`, id, freed)
		return err
	})
}

// RemoveAll removes the files of an extract whose rows are gone.
func (s *Store) RemoveAll(id int64) { s.remove(id, "") }

// remove is for files that no row names any more. What it cannot remove is left to Sweep.
func (s *Store) remove(id int64, names ...string) {
	for _, name := range names {
		if err := os.RemoveAll(s.path(id, name)); err != nil {
			s.log.Warn("an unused file could not be removed", "error", err)
		}
	}
}

// Sweep removes the files that a killed process wrote and never recorded, or
// gave up and never removed. No node that is alive began before since.
func (s *Store) Sweep(ctx context.Context, since time.Time) error {
	if time.Since(since) > longestDraft {
		since = time.Now().Add(-longestDraft)
	}
	folders, err := os.ReadDir(s.root)
	for _, folder := range folders {
		if id, notID := strconv.ParseInt(folder.Name(), 10, 64); notID == nil {
			err = errors.Join(err, s.sweepFolder(ctx, id, since))
		}
	}
	return err
}

func (s *Store) sweepFolder(ctx context.Context, id int64, recent time.Time) error {
	versions, err := db.All[Version](ctx, s.db, selectVersions+` ORDER BY v.number DESC`, id)
	if err != nil {
		return err
	}
	named := map[string]bool{}
	for _, v := range versions {
		for _, name := range v.historyFiles() {
			named[name] = true
		}
	}
	if len(versions) > 0 && versions[0].Encoding == CurrentEncoding {
		m, err := s.manifest(id, versions[0])
		if err != nil {
			return nil // it has just been replaced, or soon will be
		}
		for _, p := range m.Packs {
			named[p.Name] = true
		}
	}
	return disk.Sweep(s.path(id), func(name string) bool {
		if named[name] {
			return true
		}
		info, err := os.Stat(s.path(id, name))
		return err != nil || info.ModTime().After(recent)
	})
}
