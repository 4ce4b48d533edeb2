package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/outbox"
)

// Deployment is a row of the ledger.
type Deployment struct {
	Number   int64 // in the order in which the rows were added
	ID, Type string
	Time     time.Time // the entity's own
	State    State
	Reason   string // why it is not published

	// Publications counts the times that it was published: once, and once more for each
	// replay of it when it was.
	Publications int64

	Claimed, Stored, Published time.Time // Claimed is when it got its row
	Replayed                   time.Time // last
}

// deployments adds the reasons that no row holds, because they are the same for many.
func (s *Service) deployments(ctx context.Context, where string, args ...any) ([]Deployment, error) {
	rows, err := db.All[struct {
		Deployment
		EntityTimestamp int64
	}](ctx, s.db, `SELECT number, entity_id AS id, entity_type AS type, entity_timestamp, state, reason,
		created_at AS claimed, stored_at AS stored, published_at AS published, replayed_at AS replayed,
		round + CASE WHEN published_at IS NULL THEN 0 ELSE 1 END AS publications FROM deployments WHERE `+where, args...)
	if err != nil {
		return nil, err
	}
	var publishing []string
	for _, row := range rows {
		if row.State == Publishing {
			publishing = append(publishing, row.ID)
		}
	}
	delays, err := s.outbox.Delays(ctx, Event, publishing)
	all, noDownloads := make([]Deployment, len(rows)), s.space.reason()
	if len(s.cfg.Servers) == 0 {
		noDownloads = "no catalyst is followed"
	}
	for i, row := range rows {
		row.Time = time.UnixMilli(row.EntityTimestamp)
		switch row.State {
		case Waiting:
			row.Reason = cmp.Or(noDownloads, row.Reason)
		case Publishing:
			row.Reason = delays[row.ID]
		}
		all[i] = row.Deployment
	}
	return all, err
}

// Filter selects deployments. A zero field matches all.
type Filter struct {
	State  string // or "stranded"
	Type   string
	Search string // an entity's id, its start, its start and end around "…", or a whole pointer
	Before int64  // a Number; unlike an offset, it costs the same on every page
}

// List returns a page of deployments, newest first.
func (s *Service) List(ctx context.Context, filter Filter, page db.Page) ([]Deployment, error) {
	rows, err := filter.selection()
	if err != nil {
		return nil, err
	}
	tail, args := rows.bind(` ORDER BY number DESC LIMIT %s OFFSET %s`, page.Limit, page.Offset)
	return s.deployments(ctx, rows.where+tail, args...)
}

func (f Filter) selection() (rows selection, err error) {
	switch state := State(strings.ToLower(f.State)); {
	case state == "":
		rows.where = `TRUE`
	case state == Published:
		rows.where = `published_at IS NOT NULL`
	case state == "stranded":
		rows = stranded
	case slices.Contains([]State{Waiting, Held, Publishing, Parked, Dismissed}, state):
		rows = stranded.and(`state = %s`, state)
	default:
		return rows, fault.Field("state", "must be published, stranded, waiting, held, publishing, parked or dismissed, not %.40q", f.State)
	}
	if f.Type != "" {
		rows = rows.and(`entity_type IN (%s, %s)`, clip(f.Type, maxType), clip(strings.ToLower(f.Type), maxType))
	}
	if f.Before > 0 {
		rows = rows.and(`number < %s`, f.Before)
	}
	if f.Search != "" {
		start, end, _ := strings.Cut(strings.Replace(canonicalID(f.Search), "...", "…", 1), "…")
		rows = rows.and(`number IN (SELECT number FROM deployment_pointers WHERE pointer = %s UNION ALL
			SELECT number FROM (SELECT number, entity_id FROM deployments WHERE entity_id >= %s AND entity_id < %s LIMIT %s) AS ids
			WHERE substr(entity_id, length(entity_id) + 1 - %s) = %s)`,
			searchable(f.Search), start, start+"~", 10*perQuery, len(end), end)
	}
	return rows, nil
}

// canonicalID allows any case where the encoding of the hash does.
func canonicalID(id string) string {
	if id = clip(strings.TrimSpace(id), maxPointer); strings.HasPrefix(strings.ToLower(id), "b") {
		return strings.ToLower(id)
	}
	return id
}

// Detail is a deployment with its history.
type Detail struct {
	Deployment
	Pointers   []string
	Servers    []string // that announced it; none if the row comes from deployments-to-sqs
	Snapshot   string
	Downloads  []Download      // until it is stored
	Deliveries []outbox.Record // until the outbox prunes them
	Dismissals []outbox.Dismissal
}

// Download is how a server has answered for a deployment's files.
type Download struct {
	Server   string
	Attempts int
	Error    string
	Tried    time.Time
	Due      time.Time // zero if it is not asked again
}

// Get returns one deployment.
func (s *Service) Get(ctx context.Context, id string) (d Detail, err error) {
	found, err := s.deployments(ctx, `entity_id = $1`, canonicalID(id))
	if err != nil || len(found) == 0 {
		return d, cmp.Or(err, fault.New(fault.NotFound, "the ledger has no entity %.80q", id))
	}
	d.Deployment = found[0]
	// Only a row from deployments-to-sqs has no announcement.
	announcement, err := db.One[struct {
		Servers  serverList
		Snapshot string
		Body     []byte
	}](ctx, s.db, `SELECT servers, snapshot, body FROM deployment_announcements WHERE number = $1`, d.Number)
	if err == nil {
		d.Servers, d.Snapshot = announcement.Servers, announcement.Snapshot
		d.Pointers, err = pointersOf(announcement.Body)
	}
	if err == nil || errors.Is(err, sql.ErrNoRows) {
		d.Downloads, err = db.All[Download](ctx, s.db, `SELECT server, attempts, error, tried_at AS tried, due_at AS due FROM deployment_fetches WHERE number = $1 ORDER BY server`, d.Number)
	}
	if err == nil {
		d.Deliveries, err = s.outbox.History(ctx, Event, d.ID)
	}
	if err == nil {
		d.Dismissals, err = s.outbox.DismissalsOf(ctx, Event, d.ID)
	}
	return d, err
}

func pointersOf(announcement []byte) ([]string, error) {
	var row struct {
		Pointers []string `json:"pointers"`
	}
	err := json.Unmarshal(announcement, &row, asServed)
	return row.Pointers, err
}

// Summary counts the ledger. Stranded is every row that is not published, and so takes
// in the parked, the held and the dismissed.
type Summary struct {
	Total, Published, Stranded, Parked, Held, Dismissed int64

	// When the first of some stranded rows was added: of those that are not dismissed,
	// of those that are not parked either, and of those that are not held either.
	Oldest, OldestUnparked, OldestMoving time.Time
}

// Outstanding counts the stranded rows that have not been dismissed.
func (s Summary) Outstanding() int64 { return s.Stranded - s.Dismissed }

// Summary takes the same time however many rows there are.
func (s *Service) Summary(ctx context.Context) (Summary, error) {
	sum, err := db.One[Summary](ctx, s.db, `SELECT CAST(COALESCE(SUM(total), 0) AS BIGINT) AS total,
			COALESCE(MAX(total) FILTER (WHERE state = $1), 0) AS published, COALESCE(MAX(total) FILTER (WHERE state = $2), 0) AS parked,
			COALESCE(MAX(total) FILTER (WHERE state = $3), 0) AS held, COALESCE(MAX(total) FILTER (WHERE state = $4), 0) AS dismissed,
			`+oldestIn(Waiting, Publishing, Held, Parked)+` AS oldest, `+oldestIn(Waiting, Publishing, Held)+` AS oldest_unparked,
			`+oldestIn(Waiting, Publishing)+` AS oldest_moving
		FROM ledger_counts`, Published, Parked, Held, Dismissed)
	sum.Stranded = sum.Total - sum.Published
	return sum, err
}

func oldestIn(states ...State) string {
	firsts := make([]string, len(states))
	for i, state := range states {
		firsts[i] = firstIn(state)
	}
	return `(SELECT created_at FROM deployments WHERE number IN (` + strings.Join(firsts, ", ") + `) ORDER BY number LIMIT 1)`
}

func firstIn(state State) string {
	return `(SELECT MIN(number) FROM deployments WHERE published_at IS NULL AND state = '` + string(state) + `')`
}

// Throughput returns how many deployments were published in each of the last so
// many minutes, the present one last.
func (s *Service) Throughput(ctx context.Context, minutes int) ([]int64, error) {
	counts, last := make([]int64, minutes), time.Now().Unix()/60
	rows, err := db.All[struct{ Minute, Published int64 }](ctx, s.db,
		`SELECT minute, published FROM ledger_minutes WHERE minute > $1 AND minute <= $2`, last-int64(minutes), last)
	for _, row := range rows {
		counts[int64(minutes)-1-(last-row.Minute)] = row.Published
	}
	return counts, err
}

func (s *Service) pruneThroughput(ctx context.Context) error {
	_, err := s.db.Exec(ctx, `DELETE FROM ledger_minutes WHERE minute < $1`, time.Now().Add(-24*time.Hour).Unix()/60)
	return err
}

// Catalyst is how a followed server is doing.
type Catalyst struct {
	URL     string
	Cursor  time.Time // of its newest pointer change that has been recorded
	Checked time.Time // when it last answered
	Error   string
}

// Catalysts returns the servers that are followed.
func (s *Service) Catalysts(ctx context.Context) ([]Catalyst, error) {
	rows, err := db.All[struct {
		Catalyst
		CursorTime     int64
		SnapshotsError string
	}](ctx, s.db, `SELECT url, COALESCE(cursor_time, 0) AS cursor_time, checked_at AS checked, poll_error AS error, snapshots_error FROM catalysts ORDER BY url`)
	followed, noRoom := []Catalyst{}, s.space.reason()
	for _, row := range rows {
		if row.CursorTime > 0 {
			row.Cursor = time.UnixMilli(row.CursorTime)
		}
		row.Error = cmp.Or(noRoom, row.Error, row.SnapshotsError)
		if slices.Contains(s.cfg.Servers, row.URL) {
			followed = append(followed, row.Catalyst)
		}
	}
	return followed, err
}
