package artifact

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"freshet/core/db"
	"freshet/core/disk"
)

// Recent files of a live node may be about to get their row.
const longestDraft = 12 * time.Hour

// owned is the name of a version's files, and whose they are.
type owned struct {
	TaskID int64
	Name   string
}

// Prune removes old diffs, and the versions of long-expired extracts. It keeps a version
// as long as its file, and its state as long as the next diff.
func (s *Store) Prune(ctx context.Context) error {
	return s.db.Tx(ctx, func(tx *db.Tx) error {
		pruned, err := db.All[owned](ctx, tx, `
			DELETE FROM task_versions WHERE task_id IN (SELECT id FROM tasks WHERE remove_at < $1) OR NOT has_file AND EXISTS (
				SELECT 1 FROM task_versions next
				WHERE next.task_id = task_versions.task_id AND next.published_at < $2 AND next.number = (
					SELECT MIN(number) FROM task_versions later WHERE later.task_id = task_versions.task_id AND later.number > task_versions.number))
			RETURNING task_id, name`, time.Now(), time.Now().Add(-s.cfg.KeepDiffs))
		tx.AfterCommit(func() {
			for _, v := range pruned {
				s.remove(s.filePath(v.TaskID, v.Name), s.diffPath(v.TaskID, v.Name))
			}
		})
		return err
	})
}

// RemoveAll removes the files of an extract whose rows are gone.
func (s *Store) RemoveAll(id int64) { s.remove(s.folder(id)) }

// remove is for files that no row names any more. What it cannot remove is left to Sweep.
func (s *Store) remove(paths ...string) {
	for _, path := range paths {
		if err := os.RemoveAll(path); err != nil {
			s.log.Warn("an unused file could not be removed", "error", err)
		}
	}
}

// Sweep removes the files that a killed process wrote and never recorded, or
// gave up and never removed. No node that is alive began before since.
func (s *Store) Sweep(ctx context.Context, since time.Time) error {
	folders, err := os.ReadDir(s.root)
	for _, folder := range folders {
		if id, notID := strconv.ParseInt(folder.Name(), 10, 64); notID == nil {
			err = errors.Join(err, s.sweepFolder(ctx, id, since))
		}
	}
	return err
}

func (s *Store) sweepFolder(ctx context.Context, id int64, recent time.Time) error {
	versions, err := db.All[Version](ctx, s.db, selectVersions, id)
	if err != nil {
		return err
	}
	named := map[string]bool{}
	for _, v := range versions {
		named[s.filePath(id, v.Name)], named[s.diffPath(id, v.Name)] = v.HasFile, true
	}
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
