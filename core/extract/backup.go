package extract

import (
	"context"
	"errors"
	"os"
	"time"

	"freshet/core/db"
	"freshet/core/disk"
)

// CopyFiles copies the current file and the diffs of each extract in a snapshot to
// another data folder. Older files are left out, and sources can be fetched again.
func CopyFiles(ctx context.Context, snapshot *db.Tx, fromDir, toDir string) error {
	from, to := &Service{cfg: Config{DataDir: fromDir}}, &Service{cfg: Config{DataDir: toDir}}
	type owned struct {
		id int64
		Version
	}
	scan := func(row db.Scanner) (v owned, err error) {
		err = row.Scan(&v.id, &v.name)
		return v, err
	}
	current, err := db.All(ctx, snapshot, scan, `SELECT task_id, v.name FROM task_versions v JOIN tasks t ON t.id = task_id AND t.version = number`)
	if err != nil {
		return err
	}
	// All are opened at once, before updates can retire them.
	files := map[string]*os.File{}
	for _, v := range current {
		if file, err := os.Open(from.filePath(v.id, v.Version)); err == nil {
			defer file.Close()
			files[to.filePath(v.id, v.Version)] = file
		} else if !errors.Is(err, os.ErrNotExist) { // a lost one is cut again
			return err
		}
	}
	for path, file := range files {
		if err := errors.Join(ctx.Err(), disk.Copy(file, path)); err != nil {
			return err
		}
	}
	diffs, err := db.All(ctx, snapshot, scan, `SELECT task_id, name FROM task_versions WHERE diff_size > 0`)
	for _, v := range diffs {
		if err == nil {
			err = errors.Join(ctx.Err(), disk.CopyIfThere(from.diffPath(v.id, v.Version), to.diffPath(v.id, v.Version)))
		}
	}
	return err
}

// SkipLostVersions is for a database that is restored from a backup of some age. It
// keeps the numbers that may have been given out since from meaning other data, which
// would spoil the copies of those who follow a feed; they stop at the gap instead.
func SkipLostVersions(ctx context.Context, tx *db.Tx, age time.Duration) error {
	const asked = 1000 // for updates that were asked for, beyond one for each interval
	_, err := tx.Exec(ctx, `UPDATE tasks SET basis = '', version_floor = $2 + CASE WHEN version > version_floor THEN version ELSE version_floor END
		+ $1 / CASE WHEN updateInterval = 0 THEN 30 ELSE (updateInterval + 1) / 2 END`, int64(max(0, age).Seconds()), asked)
	return err
}
