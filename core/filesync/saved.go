package filesync

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"
	"unicode/utf8"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/filesync/internal/schedule"
	"freshet/core/filesync/internal/syncjob"
)

const maxSaved, maxSavedName = 1000, 100

// Saved is a request that is kept, to be run on a schedule or on demand.
type Saved struct {
	ID                 int64
	Name               string
	Request            Request
	Schedule, TimeZone string // a cron expression, or empty for none
	Paused             bool   // it runs only on demand

	NextRun, Created time.Time
	LastRun          Job // zero if there is none; never a dry run
}

// SavedSyncs keeps saved syncs and starts their runs. A unique index lets each have one run at a time.
type SavedSyncs struct {
	rows    *syncjob.Rows
	prepare func(context.Context, Request) (Job, syncjob.Spec, error)
}

// lastRuns selects the number of each saved sync's newest job.
const lastRuns = `SELECT COALESCE((SELECT number FROM syncs WHERE saved = saved_syncs.id AND NOT dry_run ORDER BY number DESC LIMIT 1), 0) FROM saved_syncs`

// List returns all of them, by name.
func (s SavedSyncs) List(ctx context.Context) ([]Saved, error) { return s.read(ctx, ``) }

// Get returns one.
func (s SavedSyncs) Get(ctx context.Context, id int64) (Saved, error) {
	found, err := s.read(ctx, `WHERE id = $1`, id)
	if err != nil || len(found) == 0 {
		return Saved{}, cmp.Or(err, errNoSaved(id))
	}
	return found[0], nil
}

func errNoSaved(id int64) error {
	return fault.New(fault.NotFound, "there is no saved sync with id %d", id)
}

func (s SavedSyncs) read(ctx context.Context, where string, args ...any) ([]Saved, error) {
	rows, err := db.All[struct {
		Saved
		Body []byte
	}](ctx, s.rows.DB, `SELECT id, name, request AS body, schedule, time_zone, paused, next_run_at AS next_run, created_at AS created
		FROM saved_syncs `+where+` ORDER BY LOWER(name), id`, args...)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	runs, err := syncjob.Select(ctx, s.rows.DB, `WHERE number IN (`+lastRuns+` `+where+`)`, args...)
	lastRun := map[int64]Job{}
	for _, j := range runs {
		lastRun[j.Saved] = j
	}
	all := make([]Saved, len(rows))
	for i, row := range rows {
		all[i] = row.Saved
		all[i].LastRun = lastRun[row.ID]
		err = cmp.Or(err, json.Unmarshal(row.Body, &all[i].Request))
	}
	return all, err
}

// Save adds a saved sync or, if it has an id, replaces it. A run under way goes on as it began.
func (s SavedSyncs) Save(ctx context.Context, saved Saved) (Saved, error) {
	if saved.Name == "" || utf8.RuneCountInString(saved.Name) > maxSavedName || db.Text(saved.Name) != saved.Name {
		return saved, fault.Field("name", "must be text of 1 to %d characters", maxSavedName)
	}
	times, timesErr := schedule.Parse(saved.Schedule, saved.TimeZone)
	j, spec, err := s.prepare(ctx, saved.Request)
	if err := cmp.Or(err, timesErr); err != nil {
		return saved, err
	}
	request := requestOf(j, spec)
	request.BatchSize, request.MaxConcurrency = saved.Request.BatchSize, saved.Request.MaxConcurrency // these follow the settings, unless they were given
	if strings.TrimSpace(saved.Request.DestinationPath) != "" {                                       // one that was given stays when the path is changed
		request.DestinationPath = cmp.Or(request.DestinationPath, request.Path)
	}
	body, err := json.Marshal(request)
	if err != nil {
		return saved, err
	}
	var next time.Time
	if !saved.Paused {
		next = times.Next(time.Now())
	}
	values := []any{saved.Name, string(body), times.Expression, times.Zone.String(), saved.Paused, next}
	if saved.ID == 0 {
		saved.ID, err = s.insert(ctx, values)
	} else {
		// A run that is owed stays owed, unless the times have changed.
		_, err = s.rows.DB.Exec(ctx, `UPDATE saved_syncs SET name = $1, request = $2, schedule = $3, time_zone = $4, paused = $5,
			next_run_at = CASE WHEN schedule = $3 AND time_zone = $4 AND paused = $5 THEN next_run_at ELSE $6 END WHERE id = $7`, append(values, saved.ID)...)
	}
	if err != nil {
		return saved, err
	}
	return s.Get(ctx, saved.ID)
}

func (s SavedSyncs) insert(ctx context.Context, values []any) (id int64, err error) {
	err = s.rows.DB.Tx(ctx, func(tx *db.Tx) error {
		if count, err := db.One[int](ctx, tx, `SELECT COUNT(*) FROM saved_syncs`); err != nil || count >= maxSaved {
			return cmp.Or(err, fault.New(fault.Conflict, "there are %d saved syncs already, which is the most; delete one", maxSaved))
		}
		id, err = db.One[int64](ctx, tx, `INSERT INTO saved_syncs (name, request, schedule, time_zone, paused, next_run_at, created_at)
			VALUES (`+db.List(0, 7)+`) RETURNING id`, append(values, time.Now())...)
		return err
	})
	return id, err
}

// Delete forgets a saved sync. Its runs stay, and one under way goes on.
func (s SavedSyncs) Delete(ctx context.Context, id int64) error {
	if deleted, err := s.rows.DB.Exec(ctx, `DELETE FROM saved_syncs WHERE id = $1`, id); err != nil || deleted == 0 {
		return cmp.Or(err, errNoSaved(id))
	}
	return nil
}

// Run starts a run now, whatever the schedule. It is a conflict if another has not ended.
func (s SavedSyncs) Run(ctx context.Context, id int64, dryRun bool) (Job, error) {
	saved, err := s.Get(ctx, id)
	if err != nil {
		return Job{}, err
	}
	saved.Request.DryRun = dryRun
	j, spec, err := s.prepare(ctx, saved.Request)
	if err != nil {
		return Job{}, err
	}
	j.Saved = id
	return s.rows.Insert(ctx, j, spec)
}

// startDue starts the runs whose time has come. One that must wait for another stays due, and
// the next is reckoned from its start, so however many were missed, one is made up.
func (s SavedSyncs) startDue(ctx context.Context) error {
	due, err := s.read(ctx, `WHERE next_run_at <= $1`, time.Now())
	for _, saved := range due {
		if saved.LastRun.ID != "" && saved.LastRun.Active() {
			continue
		}
		if startErr := s.startOnce(ctx, saved); fault.CodeOf(startErr) != fault.Conflict {
			err = cmp.Or(err, startErr)
		}
	}
	return err
}

// startOnce moves the schedule on in the transaction that adds the run, so no crash and no
// second node can lose or repeat it. A request that has become wrong, as when its store is gone,
// gives a failed run, which is shown and announced like any other.
func (s SavedSyncs) startOnce(ctx context.Context, saved Saved) error {
	times, err := schedule.Parse(saved.Schedule, saved.TimeZone)
	if err != nil {
		return err
	}
	j, spec, refusal := s.prepare(ctx, saved.Request)
	j.Saved = saved.ID
	return s.rows.DB.Tx(ctx, func(tx *db.Tx) error {
		moved, err := tx.Exec(ctx, `UPDATE saved_syncs SET next_run_at = $3 WHERE id = $1 AND next_run_at = $2`, saved.ID, saved.NextRun, times.Next(time.Now()))
		if err != nil || moved == 0 {
			return err
		}
		if j, err = s.rows.InsertIn(ctx, tx, j, spec); err != nil || refusal == nil {
			return err
		}
		return s.rows.End(ctx, tx, j, Failed, refusal.Error())
	})
}
