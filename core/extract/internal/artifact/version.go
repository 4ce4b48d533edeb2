package artifact

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/osm/replication"
)

// Version is one state of an extract's file. Its number is also its sequence in
// the extract's own feed.
type Version struct {
	Number    int64
	HasFile   bool // false if only its diff is kept
	Size      int64
	DiffSize  int64 // 0 if no diff leads to it
	Sequence  int64 // of the planet diff at which it was made
	DataTime  time.Time
	Published time.Time

	// Clients order versions by these two, so each is a whole second that is
	// later than the last version's, even if DataTime or the clock is not.
	FeedTime     time.Time // in the feed's state and the file's header
	LastModified time.Time // for HTTP

	Nodes, Ways, Relations     int64
	Created, Modified, Deleted int64 // since the version before, entering and leaving included
	MassDeleted                int64 // those deleted on the planet, if they were an unusually large share, and else 0

	Name     string // of its files
	Encoding int

	// Bytes on disk: while it is the current one, and for as long as it is kept.
	PackSize, HistorySize int64
}

// CurrentEncoding rises when files that are already published must be written
// again. Encoding 1 is a whole file, without the columns that osmosis and osmconvert need.
const CurrentEncoding = 2

// after returns t in whole seconds, or the second after previous if that is later.
func after(previous, t time.Time) time.Time {
	return time.Unix(max(t.Unix(), previous.Unix()+1), 0).UTC()
}

// Total returns the number of objects of all kinds.
func (v Version) Total() int64 { return v.Nodes + v.Ways + v.Relations }

// Changes returns the number of objects that differ from the version before.
func (v Version) Changes() int64 { return v.Created + v.Modified + v.Deleted }

// DeletedShare returns MassDeleted as a part of the version before, from 0 to 1.
func (v Version) DeletedShare() float64 {
	return float64(v.MassDeleted) / float64(max(1, v.Total()-v.Created+v.Deleted))
}

// Columns selects a Version from task_versions v, also from the NULLs of an outer
// join. Each name gets the prefix.
func Columns(prefix string) string {
	return strings.ReplaceAll(`COALESCE(v.number, 0) AS "@number", COALESCE(v.name, '') AS "@name", COALESCE(v.has_file, FALSE) AS "@has_file",
		COALESCE(v.size, 0) AS "@size", COALESCE(v.diff_size, 0) AS "@diff_size", COALESCE(v.sequence, 0) AS "@sequence",
		v.data_time AS "@data_time", v.published_at AS "@published",
		COALESCE(v.feed_time, v.data_time) AS "@feed_time", COALESCE(v.last_modified, v.published_at) AS "@last_modified",
		COALESCE(v.nodes, 0) AS "@nodes", COALESCE(v.ways, 0) AS "@ways", COALESCE(v.relations, 0) AS "@relations",
		COALESCE(v.created, 0) AS "@created", COALESCE(v.modified, 0) AS "@modified", COALESCE(v.deleted, 0) AS "@deleted",
		COALESCE(v.mass_deleted, 0) AS "@mass_deleted",
		COALESCE(v.encoding, 0) AS "@encoding", COALESCE(v.pack_size, 0) AS "@pack_size", COALESCE(v.history_size, 0) AS "@history_size"`, "@", prefix)
}

var selectVersions = `SELECT ` + Columns("") + ` FROM task_versions v WHERE v.task_id = $1`

// Versions returns an extract's versions, newest first.
func (s *Store) Versions(ctx context.Context, id int64, page db.Page) ([]Version, error) {
	return db.All[Version](ctx, s.db, selectVersions+` ORDER BY v.number DESC LIMIT $2 OFFSET $3`, id, page.Limit, page.Offset)
}

// Version returns one version of an extract, or with number 0 the current one.
func (s *Store) Version(ctx context.Context, id, number int64) (Version, error) {
	if number == 0 {
		v, err := db.One[Version](ctx, s.db, selectVersions+` ORDER BY v.number DESC LIMIT 1`, id)
		if errors.Is(err, sql.ErrNoRows) {
			err = fault.New(fault.NotFound, "task %d has no file", id)
		}
		return v, err
	}
	v, err := db.One[Version](ctx, s.db, selectVersions+` AND v.number = $2`, id, number)
	if errors.Is(err, sql.ErrNoRows) {
		return v, fault.New(fault.NotFound, "task %d has no version %d: it is yet to come, or no longer kept", id, number)
	}
	return v, err
}

// Between returns up to so many versions after one number and up to another, oldest first.
func (s *Store) Between(ctx context.Context, id, after, last int64, limit int) ([]Version, error) {
	return db.All[Version](ctx, s.db, selectVersions+` AND v.number > $2 AND v.number <= $3 ORDER BY v.number LIMIT $4`, id, after, last, limit)
}

// State returns the version's entry in the extract's own feed.
func (v Version) State() replication.State {
	return replication.State{Sequence: v.Number, Time: v.FeedTime}
}

// filterOfVersion is an expression for the filter of the extract $1 at the version $2.
const filterOfVersion = `COALESCE((SELECT filter FROM task_filters WHERE task_id = $1 AND first_version <= $2 ORDER BY first_version DESC LIMIT 1), '')`

// FilterOf returns the filter that a version was cut with.
func (s *Store) FilterOf(ctx context.Context, id, number int64) (string, error) {
	return db.One[string](ctx, s.db, `SELECT `+filterOfVersion, id, number)
}

// noteFilter records an extract's filter as that of a new version, if it has changed. It is
// the one that the version was cut with, since a change of filter revokes the round's claim.
func noteFilter(ctx context.Context, tx *db.Tx, id, number int64) error {
	_, err := tx.Exec(ctx, `INSERT INTO task_filters (task_id, first_version, filter)
		SELECT id, CAST($2 AS BIGINT), filter FROM tasks WHERE id = $1 AND filter <> `+filterOfVersion, id, number)
	return err
}
