// Package catalog reads the rows of extracts: what their users asked for, in the table
// tasks, and how the work on them stands, in task_progress.
package catalog

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"freshet/core/db"
	"freshet/core/extract/internal/artifact"
	"freshet/core/fault"
	"freshet/core/osm/area"
)

// Catalog is safe for concurrent use.
type Catalog struct {
	DB        *db.DB
	PublicURL string
	Stores    []string // that are configured
}

// These are conditions on the table tasks, in which $1 is the time.
const (
	Unexpired = `(expirationDate IS NULL OR expirationDate > $1)` // paused extracts too, which resume from their sources
	Active    = `NOT paused AND ` + Unexpired                     // worked on
)

// These are for the table task_progress.
const (
	// IsActive is Active as a condition there.
	IsActive = `EXISTS (SELECT 1 FROM tasks WHERE id = task_progress.task_id AND ` + Active + `)`
	// Restart stops the round that holds an extract, and makes it due.
	Restart = `revoked = TRUE, next_run_at = NULL`
)

// Durations are selected in nanoseconds.
var selectExtracts = `
	SELECT t.id, t.name, t.url, t.region, t.reshaped, t.named_sources, t.strategy, t.updateInterval * 1000000000 AS "interval",
		t.paused, t.addedDate AS added, t.expirationDate AS expires, t.store, t.formats, t.filter, t.margin, t.simplified,
		t.private, t.owner_id, COALESCE(u.name, '') AS owner, COALESCE(u.min_interval, 0) * 1000000000 AS min_interval,
		p.sources, p.fingerprint, CASE WHEN p.version > p.version_floor THEN p.version ELSE p.version_floor END AS last_number,
		p.sequence, p.data_time, p.checked_at AS checked, p.updated_at AS updated, COALESCE(p.runtime / NULLIF(p.runs, 0), 0) * 1000000 AS runtime,
		p.fetched AS "download.have", p.fetch_size AS "download.size", p.missing_nodes, p.outside, p.superseded,
		p.error, p.failed, p.failures, p.history_size, p.store_error, p.announced, p.reported, p.stage AS "lease.stage", p.asked_at AS "lease.asked",
		p.downloading AS "lease.downloading", p.advanced_at AS advanced, p.caught_up_at AS caught_up, ` + anyDiffsFail + ` AS any_diffs_fail,
		p.uncovered AS "gaps.uncovered", COALESCE(g.summary, '') AS "gaps.summary", COALESCE(g.neighbours, '') AS "gaps.neighbours",
		COALESCE(g.fetching, '') AS "gaps.fetching", COALESCE(g.obstacle, '') AS "gaps.obstacle", ` + artifact.Columns("current.") + `
	FROM tasks t JOIN task_progress p ON p.task_id = t.id LEFT JOIN (SELECT id AS user_id, name, min_interval FROM users) u ON u.user_id = t.owner_id
		LEFT JOIN task_versions v ON v.task_id = t.id AND v.number = p.version LEFT JOIN task_gaps g ON g.task_id = t.id`

// Where returns the extracts that meet a condition, oldest first. It may name the
// tables tasks t, task_progress p, task_gaps g, and task_versions v of the current version.
func (c *Catalog) Where(ctx context.Context, condition string, args ...any) ([]Extract, error) {
	condition, args = visible(ctx, condition, args...)
	rows, err := db.All[struct {
		Extract
		AnyDiffsFail bool
	}](ctx, c.DB, selectExtracts+` WHERE `+condition+` ORDER BY t.id`, args...)
	if err != nil {
		return nil, err
	}
	extracts := make([]Extract, len(rows))
	for i := range rows {
		extracts[i] = rows[i].Extract
		c.derive(ctx, &extracts[i])
	}
	if len(rows) > 0 && rows[0].AnyDiffsFail {
		err = c.addDiffsFailures(ctx, extracts)
	}
	if err := cmp.Or(err, c.addDownloadAhead(ctx, extracts)); err != nil {
		return nil, err
	}
	return extracts, nil
}

// derive sets what no column holds.
func (c *Catalog) derive(ctx context.Context, e *Extract) {
	viewer, _ := ViewerOf(ctx)
	base := c.PublicURL + viewer.Prefix
	e.URL, e.FeedURL = base+e.URL, fmt.Sprintf("%s/replication/%d", base, e.ID)
	e.Interval = max(cmp.Or(e.Interval, time.Minute), e.MinInterval)
	e.State = e.state()
	if e.Store != "" && !slices.Contains(c.Stores, e.Store) {
		e.StoreError = "the store is no longer configured"
	}
	if e.Lease.Stage != FetchStage {
		e.Download.Have, e.Download.Size = 0, 0
	}
}

// Filter selects extracts by exact match. A zero field matches all.
type Filter struct {
	ID   int64
	Name string
}

const matchesFilter = `(t.id = $1 OR $1 = 0) AND (t.name = $2 OR $2 = '')`

// List returns the matching extracts, oldest first.
func (c *Catalog) List(ctx context.Context, filter Filter) ([]Extract, error) {
	return c.Where(ctx, matchesFilter, filter.ID, filter.Name)
}

// Get returns one extract.
func (c *Catalog) Get(ctx context.Context, id int64) (Extract, error) {
	found, err := c.Where(ctx, `t.id = $1`, id)
	if len(found) == 0 {
		return Extract{}, cmp.Or(err, NoTask(id))
	}
	return found[0], nil
}

// Coverage returns the WKT of an extract's area.
func (c *Catalog) Coverage(ctx context.Context, id int64) (string, error) {
	return c.text(ctx, "coverage", id)
}

func (c *Catalog) text(ctx context.Context, column string, id int64) (string, error) {
	condition, args := visible(ctx, `id = $1`, id)
	text, err := db.One[string](ctx, c.DB, `SELECT `+column+` FROM tasks t WHERE `+condition, args...)
	return text, OrNoTask(err, id)
}

// AreaText selects the text from which area.Load gives the area back.
const AreaText = `COALESCE(NULLIF(box, ''), coverage)`

// Area returns an extract's area.
func (c *Catalog) Area(ctx context.Context, id int64) (*area.Area, error) {
	text, err := c.text(ctx, AreaText, id)
	if err != nil {
		return nil, err
	}
	return area.Load(text)
}

// OrNoTask words the error of a query that found no row for an id.
func OrNoTask(err error, id int64) error {
	if errors.Is(err, sql.ErrNoRows) {
		return NoTask(id)
	}
	return err
}

// NoTask is the error for an id that no extract has.
func NoTask(id int64) error { return fault.New(fault.NotFound, "there is no task with id %d", id) }

// Run is the time that one build or update took.
type Run struct {
	Ended     time.Time
	ExtractID int64
	Took      time.Duration
}

// Runs returns the runs of one extract, or with id 0 of all, newest first.
func (c *Catalog) Runs(ctx context.Context, id int64, page db.Page) ([]Run, error) {
	where := `taskID = $1`
	if id == 0 {
		where = `taskID <> $1`
	}
	where, args := visible(ctx, where, id, page.Limit, page.Offset)
	return db.All[Run](ctx, c.DB, `SELECT timestamp AS ended, taskID AS extract_id, timing * 1000000 AS took
		FROM taskstats s CROSS JOIN tasks t WHERE t.id = s.taskID AND `+where+` ORDER BY s.id DESC LIMIT $2 OFFSET $3`, args...)
}
