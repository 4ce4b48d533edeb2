package db

import (
	"context"
	"errors"
	"os"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/mattn/go-sqlite3"

	"freshet/core/disk"
	"freshet/core/fault"
)

// SQLite needs room even to delete a row, so a file beside it holds some back.
const (
	reserveFile = "freshet.reserve"
	reserveSize = 8 << 20

	requestRoom    = 2 << 20
	backgroundRoom = 256 << 10
	lowSpace       = 2 * requestRoom

	postgresDiskFull = "53100"
)

type backgroundKey struct{}

// InBackground marks the context of work that no user is waiting for.
func InBackground(ctx context.Context) context.Context {
	return context.WithValue(ctx, backgroundKey{}, true)
}

// makeRoom comes before each write, since a transaction that has failed cannot safely be
// run again. Background work gets half of the reserve, so that requests and a restart
// always find the rest. If this fails, the write itself tells whether there was room.
func (d *DB) makeRoom(ctx context.Context) {
	if d.reserve == nil {
		return
	}
	if free, err := disk.Free(d.dataDir); err != nil || free >= lowSpace {
		return
	}
	if ctx.Value(backgroundKey{}) != nil {
		_ = d.reserve.Release(backgroundRoom, reserveSize/2)
	} else {
		_ = d.reserve.Release(requestRoom, 0)
	}
	if d.writer != nil {
		// The log then starts over in the space that it has, instead of growing.
		_, _ = d.writer.ExecContext(ctx, `PRAGMA wal_checkpoint(PASSIVE)`)
	}
}

// FillReserve sets space aside for SQLite, if the disk has enough. Call it from time to time.
func (d *DB) FillReserve(context.Context) error {
	if d.reserve == nil {
		return nil
	}
	return d.reserve.Fill(lowSpace)
}

// keepRoomForRestart takes back what closing SQLite has freed, before others use it.
func (d *DB) keepRoomForRestart() {
	if d.reserve == nil {
		return
	}
	if _, err := os.Stat(d.reserve.Path); err == nil {
		_ = d.reserve.Fill(0) // at worst the next start has less
	}
}

// IsFull reports whether a write failed because the database's disk is full.
func IsFull(err error) bool {
	if lite, ok := errors.AsType[sqlite3.Error](err); ok {
		return lite.Code == sqlite3.ErrFull || lite.SystemErrno == syscall.ENOSPC || lite.SystemErrno == syscall.EDQUOT
	}
	postgres, ok := errors.AsType[*pgconn.PgError](err)
	return ok && postgres.Code == postgresDiskFull
}

func explainFull(err error) error {
	if IsFull(err) {
		return fault.New(fault.NoSpace, "the database has no room; free some disk space: %w", err)
	}
	return err
}
