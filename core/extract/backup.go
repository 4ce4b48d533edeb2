package extract

import (
	"context"
	"errors"
	"os"
	"time"

	"freshet/core/cluster"
	"freshet/core/db"
	"freshet/core/disk"
	"freshet/core/retry"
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
	current, err := db.AllFunc(ctx, snapshot, scan, `SELECT task_id, v.name FROM task_versions v JOIN tasks t ON t.id = task_id AND t.version = number`)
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
	diffs, err := db.AllFunc(ctx, snapshot, scan, `SELECT task_id, name FROM task_versions WHERE diff_size > 0`)
	for _, v := range diffs {
		if err == nil {
			err = errors.Join(ctx.Err(), disk.CopyIfThere(from.diffPath(v.id, v.Version), to.diffPath(v.id, v.Version)))
		}
	}
	return err
}

// SkipLostNumbers is for a restored database. It moves task ids and version numbers past
// any that were given out since the backup, or after another restore of it, so that none
// comes to mean other data. Those who follow a feed stop at the gap.
//
// Version numbers are taken from the clock, in seconds, which fit a feed's nine digits
// until 2057. The floor itself is never a version, so there is always a gap.
func SkipLostNumbers(ctx context.Context, tx *db.Tx) error {
	_, err := tx.Exec(ctx, `UPDATE tasks SET basis = '', version_floor = 1 + CASE
		WHEN version >= version_floor AND version > $1 THEN version WHEN version_floor > $1 THEN version_floor ELSE $1 END`,
		int64(time.Since(cluster.ClockEpoch).Seconds()))
	if err != nil {
		return err
	}
	return cluster.SkipLostTaskIDs(ctx, tx)
}

// awaitVersionNumber returns once the clock has reached a version's number, so that the
// next restore skips it however soon that comes. Only a task that has made more than one
// version a second since a restore waits. A clock that was set back is not waited for.
func awaitVersionNumber(ctx context.Context, number int64) {
	const longestWait = 3 * time.Second
	if wait := time.Until(cluster.ClockEpoch.Add(time.Duration(number) * time.Second)); wait > 0 && wait <= longestWait {
		retry.Sleep(ctx, wait)
	}
}
