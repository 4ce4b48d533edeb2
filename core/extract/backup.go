package extract

import (
	"context"
	"time"

	"freshet/core/cluster"
	"freshet/core/db"
	"freshet/core/extract/internal/artifact"
)

// CopyFiles copies what a backup keeps of the extracts in a snapshot to another data folder.
func CopyFiles(ctx context.Context, live *db.DB, snapshot *db.Tx, fromDir, toDir string) error {
	return artifact.CopyFiles(ctx, live, snapshot, fromDir, toDir)
}

// SkipLostNumbers is for a restored database. It moves task ids and version numbers past
// any that were given out since the backup, or after another restore of it, so that none
// comes to mean other data. Those who follow a feed stop at the gap.
//
// Version numbers are taken from the clock, in seconds, which fit a feed's nine digits
// until 2057. The floor itself is never a version, so there is always a gap.
func SkipLostNumbers(ctx context.Context, tx *db.Tx) error {
	_, err := tx.Exec(ctx, `UPDATE task_progress SET fingerprint = '', version_floor = 1 + CASE
		WHEN version >= version_floor AND version > $1 THEN version WHEN version_floor > $1 THEN version_floor ELSE $1 END`,
		int64(time.Since(cluster.ClockEpoch).Seconds()))
	if err != nil {
		return err
	}
	return cluster.SkipLostTaskIDs(ctx, tx)
}
