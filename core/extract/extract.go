// Package extract keeps the OpenStreetMap data of areas fresh at permanent URLs.
// The routes call an extract a task.
//
// An extract's file is always the cut of its sources plus the overlay of planet
// changes. An earlier file may save work, but never decides content.
//
// Work happens in rounds. A round claims the extracts that are due and have the
// same sources, so that they share each fetch and each pass, and no extract is
// in two rounds at once. Each version is a file that never changes, written and
// synced before a row points at it; that row is set only while the claim holds.
//
// Of several nodes each updates the extracts that it owns, and so keeps their
// memories. The leader looks after the sources.
package extract

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"freshet/core/db"
	"freshet/core/extract/internal/source"
	"freshet/core/fault"
	"freshet/core/osm"
	"freshet/core/osm/area"
	"freshet/core/osm/cut"
	"freshet/core/osm/replication"
)

// State sums up how an extract is doing.
type State string

// The states. An extract whose upstream is in trouble stays Ready while it has
// a file, and its Error says why that file is getting old.
const (
	Pending  State = "pending"
	Building State = "building"
	Ready    State = "ready"
	Updating State = "updating"
	Paused   State = "paused"
	Failed   State = "failed"
	Expired  State = "expired"
)

// The default interval is a minute for each so many bytes of the file, begun.
const bytesPerMinute = 300 << 20

// The planet's feed is seldom further behind the edits than this.
const usualLag = 5 * time.Minute

// Extract is an area that is kept fresh. Zero times and numbers stand for what
// is not known yet.
type Extract struct {
	ID       int64
	Name     string
	Region   string // Geofabrik's id, if the coverage is a region
	Reshaped int64  // times that the coverage has changed
	Strategy cut.Strategy
	Interval time.Duration
	Paused   bool
	Added    time.Time
	Expires  time.Time

	URL, FeedURL string

	Store      string // to which each version is copied before it is announced
	StoreError string // why the newest is not there yet
	Announced  int64  // the last version that was

	State State
	Error string // the last failure, until a run succeeds

	Sequence     int64     // of the planet diff that the file is current with
	DataTime     time.Time // of that diff
	Checked      time.Time // when the feed last answered for this extract
	Updated      time.Time // when Sequence or the file last moved
	Runtime      time.Duration
	MissingNodes int64
	Gaps         Gaps
	Superseded   bool // the file is of a former area or strategy

	Current  Version // Number is 0 while there is no file
	Download struct{ Have, Size int64 }

	sources  source.Set
	named    source.Set // by its user
	basis    string
	number   int64 // of the last version, even if it is gone
	outside  bool
	failures int
	asked    time.Time
}

// Sources returns the ids of the regions that the extract is cut from.
func (e Extract) Sources() []string { return e.sources.IDs() }

// choice counts the region of the coverage as named.
func (e Extract) choice() source.Choice {
	return source.Choice{All: e.sources, Named: cmp.Or(e.named, source.Set(e.Region))}
}

// planetState returns the diff that the file is current with.
func (e Extract) planetState() replication.State {
	if osm.InFuture(e.DataTime) {
		return replication.State{Sequence: e.Sequence}
	}
	return replication.State{Sequence: e.Sequence, Time: e.DataTime}
}

// Exact reports whether the file is known to equal a cut of the whole planet.
func (e Extract) Exact() bool { return e.HasFile() && e.shortfall() == "" }

// HasFile reports whether there is a file to download.
func (e Extract) HasFile() bool { return e.Current.Number > 0 }

// Behind reports whether an extract that is meant to be fresh is not: its last
// run failed, or its data is older than its interval and the feed's lag explain.
func (e Extract) Behind() bool {
	return (e.State == Ready || e.State == Updating) && (e.Error != "" || time.Since(e.DataTime) > 2*e.Interval+usualLag)
}

// Warning says why an extract that has not failed is not what its owner may think.
func (e Extract) Warning() string {
	var warnings []string
	switch {
	case e.State == Expired:
		warnings = append(warnings, "expirationDate is in the past, so the task is not updated")
	case e.State == Paused:
		warnings = append(warnings, "the task is paused, so it is not updated")
	case e.StoreError != "":
		warnings = append(warnings, "the newest version is not in the store "+e.Store+", and so not announced: "+e.StoreError)
	}
	if shortfall := e.shortfall(); shortfall != "" && e.HasFile() {
		warnings = append(warnings, shortfall)
	}
	return strings.Join(warnings, "; ")
}

// shortfall says why the file is not exact.
func (e Extract) shortfall() string {
	switch {
	case e.Superseded:
		return "the file is still that of the former area or strategy, until the new one has been cut"
	case e.outside:
		return "the source has no data in this area, so the file holds only what was edited since"
	case e.Gaps.Summary != "":
		return e.Gaps.Summary + e.Gaps.remedy()
	case e.Gaps.Uncovered != "":
		return "the area reaches outside its sources, as at " + e.Gaps.Uncovered + ", and there the file holds only what was edited since"
	}
	return ""
}

const selectExtracts = `
	SELECT t.id, t.name, t.url, t.region, t.strategy, t.updateInterval, t.paused, t.addedDate, t.expirationDate,
		t.error, t.failed, t.stage, t.sequence, t.data_time, t.checked_at, t.lastUpdated, COALESCE(t.averageRuntime, 0),
		t.missing_nodes, t.sources, t.basis, CASE WHEN t.version > t.version_floor THEN t.version ELSE t.version_floor END, t.outside, t.failures, t.asked_at,
		t.fetched, t.fetch_size, t.reshaped, t.store, t.store_error, t.announced, t.named_sources, t.superseded, t.uncovered,
		COALESCE(g.summary, ''), COALESCE(g.neighbours, ''), COALESCE(g.fetching, ''), COALESCE(g.obstacle, ''), ` + versionColumns + `
	FROM tasks t LEFT JOIN task_versions v ON v.task_id = t.id AND v.number = t.version LEFT JOIN task_gaps g ON g.task_id = t.id`

func (s *Service) scanExtract(row db.Scanner) (e Extract, err error) {
	var failed bool
	var stage stage
	var seconds, milliseconds int64
	err = row.Scan(append([]any{
		&e.ID, &e.Name, &e.URL, &e.Region, &e.Strategy, &seconds, &e.Paused, &e.Added, &e.Expires,
		&e.Error, &failed, &stage, &e.Sequence, &e.DataTime, &e.Checked, &e.Updated, &milliseconds,
		&e.MissingNodes, &e.sources, &e.basis, &e.number, &e.outside, &e.failures, &e.asked,
		&e.Download.Have, &e.Download.Size, &e.Reshaped, &e.Store, &e.StoreError, &e.Announced, &e.named, &e.Superseded, &e.Gaps.Uncovered,
		&e.Gaps.Summary, &e.Gaps.neighbours, &e.Gaps.fetching, &e.Gaps.obstacle,
	}, e.Current.fields()...)...)
	e.URL, e.FeedURL = s.cfg.PublicURL+e.URL, s.feedURL(e.ID)
	e.Interval = cmp.Or(time.Duration(seconds)*time.Second, time.Duration(1+e.Current.Size/bytesPerMinute)*time.Minute)
	e.Runtime, e.State = time.Duration(milliseconds)*time.Millisecond, e.state(failed, stage)
	if e.Store != "" && s.cfg.Stores[e.Store] == nil {
		e.StoreError = "the store is no longer configured"
	}
	if stage != fetching {
		e.Download.Have, e.Download.Size = 0, 0
	}
	return e, err
}

func (s *Service) feedURL(id int64) string {
	return fmt.Sprintf("%s/replication/%d", s.cfg.PublicURL, id)
}

func (e Extract) state(failed bool, stage stage) State {
	switch {
	case expired(e.Expires):
		return Expired
	case e.Paused:
		return Paused
	case failed:
		return Failed
	case e.HasFile() && e.Superseded:
		return Building
	case e.HasFile() && (stage != "" || e.basis == ""):
		return Updating
	case e.HasFile():
		return Ready
	case stage == "" || stage == planning:
		return Pending
	}
	return Building
}

func expired(expires time.Time) bool { return !expires.IsZero() && !expires.After(time.Now()) }

// Filter selects extracts by exact match. A zero field matches all.
type Filter struct {
	ID   int64
	Name string
}

const filterClause = ` WHERE (t.id = $1 OR $1 = 0) AND (t.name = $2 OR $2 = '')`

// List returns the matching extracts, oldest first.
func (s *Service) List(ctx context.Context, filter Filter) ([]Extract, error) {
	return db.AllFunc(ctx, s.db, s.scanExtract, selectExtracts+filterClause+` ORDER BY t.id`, filter.ID, filter.Name)
}

// Get returns one extract.
func (s *Service) Get(ctx context.Context, id int64) (Extract, error) {
	e, err := db.OneFunc(ctx, s.db, s.scanExtract, selectExtracts+` WHERE t.id = $1`, id)
	return e, orNoTask(err, id)
}

// Coverages returns the WKT of the matching extracts, by id. It is apart from
// List because an outline can be a hundred times the size of the rest.
func (s *Service) Coverages(ctx context.Context, filter Filter) (map[int64]string, error) {
	coverages := map[int64]string{}
	_, err := db.AllFunc(ctx, s.db, func(row db.Scanner) (id int64, err error) {
		var wkt string
		err = row.Scan(&id, &wkt)
		coverages[id] = wkt
		return id, err
	}, `SELECT t.id, t.coverage FROM tasks t`+filterClause, filter.ID, filter.Name)
	return coverages, err
}

const storedArea = `COALESCE(NULLIF(box, ''), coverage)`

// Area returns an extract's coverage.
func (s *Service) Area(ctx context.Context, id int64) (*area.Area, error) {
	text, err := db.One[string](ctx, s.db, `SELECT `+storedArea+` FROM tasks WHERE id = $1`, id)
	if err != nil {
		return nil, orNoTask(err, id)
	}
	return area.Load(text)
}

func orNoTask(err error, id int64) error {
	if errors.Is(err, sql.ErrNoRows) {
		return noTask(id)
	}
	return err
}

func noTask(id int64) error { return fault.New(fault.NotFound, "there is no task with id %d", id) }
