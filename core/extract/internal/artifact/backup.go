package artifact

import (
	"context"
	"errors"
	"os"

	"freshet/core/db"
	"freshet/core/disk"
)

// CopyFiles copies the current file and the diffs of each extract in a snapshot to
// another data folder. Older files are left out, and sources can be fetched again.
func CopyFiles(ctx context.Context, snapshot *db.Tx, fromDir, toDir string) error {
	from, to := pathsIn(fromDir), pathsIn(toDir)
	current, err := db.All[owned](ctx, snapshot, `SELECT v.task_id, v.name FROM task_versions v JOIN task_progress p ON p.task_id = v.task_id AND p.version = number`)
	if err != nil {
		return err
	}
	// All are opened at once, before updates can retire them.
	files := map[string]*os.File{}
	for _, v := range current {
		if file, err := os.Open(from.filePath(v.TaskID, v.Name)); err == nil {
			defer file.Close()
			files[to.filePath(v.TaskID, v.Name)] = file
		} else if !errors.Is(err, os.ErrNotExist) { // a lost one is cut again
			return err
		}
	}
	for path, file := range files {
		if err := errors.Join(ctx.Err(), disk.Copy(file, path)); err != nil {
			return err
		}
	}
	diffs, err := db.All[owned](ctx, snapshot, `SELECT task_id, name FROM task_versions WHERE diff_size > 0`)
	for _, v := range diffs {
		if err == nil {
			err = errors.Join(ctx.Err(), disk.CopyIfThere(from.diffPath(v.TaskID, v.Name), to.diffPath(v.TaskID, v.Name)))
		}
	}
	return err
}
