package extract

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"freshet/core/db"
	"freshet/core/fault"
)

// Version is one state of an extract's file. Its number is also its sequence in
// the extract's own feed.
type Version struct {
	Number    int64
	HasFile   bool // false once only its diff is kept
	Size      int64
	DiffSize  int64 // 0 if no diff leads to it
	Sequence  int64 // of the planet diff at which it was made
	DataTime  time.Time
	Published time.Time

	// Clients order versions by these two, so each is a whole second that is
	// later than the last version's, even if DataTime or the clock is not.
	FeedTime     time.Time // in the feed's state and the file's header
	LastModified time.Time // for HTTP

	Objects                    [3]int64 // by osm.Kind
	Created, Modified, Deleted int64    // since the version before, entering and leaving included

	name     string
	encoding int
	crc      int64 // of the file, from encoding 2 on
}

// currentEncoding rises when files that are already published must be written
// again. Encoding 1 lacks the columns that osmosis and osmconvert need.
const currentEncoding = 2

// after returns t in whole seconds, or the second after previous if that is later.
func after(previous, t time.Time) time.Time {
	return time.Unix(max(t.Unix(), previous.Unix()+1), 0).UTC()
}

// Total returns the number of objects of all kinds.
func (v Version) Total() int64 { return v.Objects[0] + v.Objects[1] + v.Objects[2] }

// ETag returns a strong validator of the version's file.
func (v Version) ETag() string { return `"` + v.name + `"` }

// VersionURL returns the immutable URL of a version's file, or "" if it is gone.
func (e Extract) VersionURL(v Version) string {
	if !v.HasFile {
		return ""
	}
	return fmt.Sprintf("%s-v%d.osm.pbf", strings.TrimSuffix(e.URL, ".osm.pbf"), v.Number)
}

// versionColumns also reads the NULLs of an outer join.
const versionColumns = `COALESCE(v.number, 0), COALESCE(v.name, ''), COALESCE(v.has_file, FALSE), COALESCE(v.size, 0),
	COALESCE(v.diff_size, 0), COALESCE(v.sequence, 0), v.data_time, v.published_at,
	COALESCE(v.nodes, 0), COALESCE(v.ways, 0), COALESCE(v.relations, 0),
	COALESCE(v.created, 0), COALESCE(v.modified, 0), COALESCE(v.deleted, 0),
	COALESCE(v.feed_time, v.data_time), COALESCE(v.last_modified, v.published_at), COALESCE(v.encoding, 0), COALESCE(v.crc, 0)`

const selectVersions = `SELECT ` + versionColumns + ` FROM task_versions v WHERE v.task_id = $1`

func (v *Version) fields() []any {
	return []any{
		&v.Number, &v.name, &v.HasFile, &v.Size, &v.DiffSize, &v.Sequence, &v.DataTime, &v.Published,
		&v.Objects[0], &v.Objects[1], &v.Objects[2], &v.Created, &v.Modified, &v.Deleted,
		&v.FeedTime, &v.LastModified, &v.encoding, &v.crc,
	}
}

func scanVersion(row db.Scanner) (v Version, err error) {
	err = row.Scan(v.fields()...)
	return v, err
}

// Versions returns an extract's versions, newest first.
func (s *Service) Versions(ctx context.Context, id int64, page db.Page) ([]Version, error) {
	return db.AllFunc(ctx, s.db, scanVersion, selectVersions+` ORDER BY v.number DESC LIMIT $2 OFFSET $3`, id, page.Limit, page.Offset)
}

// Version returns one version of an extract.
func (s *Service) Version(ctx context.Context, id, number int64) (Version, error) {
	v, err := db.OneFunc(ctx, s.db, scanVersion, selectVersions+` AND v.number = $2`, id, number)
	if errors.Is(err, sql.ErrNoRows) {
		return v, fault.New(fault.NotFound, "task %d has no version %d: it is yet to come, or no longer kept", id, number)
	}
	return v, err
}

// publish adds a version's row, and lets go of the files past the newest few.
func (s *Service) publish(ctx context.Context, tx *db.Tx, id int64, v Version) error {
	_, err := tx.Exec(ctx, `
		INSERT INTO task_versions (task_id, number, name, has_file, size, diff_size, sequence, data_time, published_at,
			nodes, ways, relations, created, modified, deleted, feed_time, last_modified, encoding, crc)
		VALUES ($1, $2, $3, TRUE, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18)`,
		id, v.Number, v.name, v.Size, v.DiffSize, v.Sequence, v.DataTime, v.Published,
		v.Objects[0], v.Objects[1], v.Objects[2], v.Created, v.Modified, v.Deleted, v.FeedTime, v.LastModified, v.encoding, v.crc)
	if err != nil {
		return err
	}
	retired, err := db.All[string](ctx, tx, `
		UPDATE task_versions SET has_file = FALSE WHERE task_id = $1 AND has_file AND number <= $2 RETURNING name`,
		id, v.Number-int64(s.cfg.KeepVersions))
	tx.AfterCommit(func() {
		s.log.Debug("published", "task", id, "version", v.Number, "sequence", v.Sequence, "bytes", v.Size)
		for _, name := range retired {
			s.logLeftover(os.RemoveAll(s.filePath(id, Version{name: name})))
		}
	})
	return err
}

// Run is the time that one build or update took.
type Run struct {
	Ended     time.Time
	ExtractID int64
	Took      time.Duration
}

// Runs returns the runs of one extract, or with id 0 of all, newest first.
func (s *Service) Runs(ctx context.Context, id int64, page db.Page) ([]Run, error) {
	where := `taskID = $1`
	if id == 0 {
		where = `taskID <> $1`
	}
	return db.AllFunc(ctx, s.db, func(row db.Scanner) (run Run, err error) {
		err = row.Scan(&run.Ended, &run.ExtractID, &run.Took)
		run.Took *= time.Millisecond
		return run, err
	}, `SELECT timestamp, taskID, timing FROM taskstats WHERE `+where+` ORDER BY id DESC LIMIT $2 OFFSET $3`, id, page.Limit, page.Offset)
}
