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
	Number   int64 // in the order of claiming
	ID, Type string
	Time     time.Time // the entity's own
	State    State
	Reason   string // why it is not published

	// Publications counts the times that it was published: once, and once more for each
	// replay of it when it was.
	Publications int64

	Claimed, Stored, Published time.Time
}

const selectDeployments = `SELECT number, entity_id, entity_type, entity_timestamp, state, reason, created_at, stored_at, published_at,
	round + CASE WHEN published_at IS NULL THEN 0 ELSE 1 END FROM deployments WHERE `

func (s *Service) scanDeployment(row db.Scanner) (d Deployment, err error) {
	var milliseconds int64
	err = row.Scan(&d.Number, &d.ID, &d.Type, &milliseconds, &d.State, &d.Reason, &d.Claimed, &d.Stored, &d.Published, &d.Publications)
	if d.State == Waiting {
		d.Reason = cmp.Or(s.space.reason(), d.Reason)
	}
	d.Time = time.UnixMilli(milliseconds)
	return d, err
}

// Filter selects deployments. A zero field matches all.
type Filter struct {
	State  string // or "stranded"
	Type   string
	Search string // the start of an entity's id, or a whole pointer
	Before int64  // a Number; unlike an offset, it costs the same on every page
}

// List returns a page of deployments, newest first.
func (s *Service) List(ctx context.Context, filter Filter, page db.Page) ([]Deployment, error) {
	rows, err := filter.selection()
	if err != nil {
		return nil, err
	}
	tail, args := rows.bind(` ORDER BY number DESC LIMIT %s OFFSET %s`, page.Limit, page.Offset)
	return db.AllFunc(ctx, s.db, s.scanDeployment, selectDeployments+rows.where+tail, args...)
}

func (f Filter) selection() (rows selection, err error) {
	switch state := State(strings.ToLower(f.State)); {
	case state == "":
		rows.where = `TRUE`
	case state == Published:
		rows.where = `published_at IS NOT NULL`
	case state == "stranded":
		rows = stranded
	case slices.Contains([]State{Waiting, Held, Publishing, Parked}, state):
		rows = stranded.and(`state = %s`, state)
	default:
		return rows, fault.Field("state", "must be published, stranded, waiting, held, publishing or parked, not %.40q", f.State)
	}
	if f.Type != "" {
		rows = rows.and(`entity_type IN (%s, %s)`, clip(f.Type, maxType), clip(strings.ToLower(f.Type), maxType))
	}
	if f.Before > 0 {
		rows = rows.and(`number < %s`, f.Before)
	}
	if f.Search != "" {
		rows = rows.and(`number IN (SELECT number FROM deployment_pointers WHERE pointer = %s UNION ALL
			SELECT * FROM (SELECT number FROM deployments WHERE entity_id >= %s AND entity_id < %s LIMIT %s) AS ids)`,
			searchable(f.Search), canonicalID(f.Search), canonicalID(f.Search)+"~", 10*perQuery)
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
}

// Download is how a server has answered for a deployment's files.
type Download struct {
	Server   string
	Attempts int
	Error    string
	Due      time.Time // zero if it is not asked again
}

// Get returns one deployment.
func (s *Service) Get(ctx context.Context, id string) (d Detail, err error) {
	d.Deployment, err = db.OneFunc(ctx, s.db, s.scanDeployment, selectDeployments+`entity_id = $1`, canonicalID(id))
	if errors.Is(err, sql.ErrNoRows) {
		return d, fault.New(fault.NotFound, "the ledger has no entity %.80q", id)
	} else if err != nil {
		return d, err
	}
	if err := s.addAnnouncement(ctx, &d); err != nil {
		return d, err
	}
	d.Downloads, err = db.AllFunc(ctx, s.db, func(row db.Scanner) (f Download, err error) {
		err = row.Scan(&f.Server, &f.Attempts, &f.Error, &f.Due)
		return f, err
	}, `SELECT server, attempts, error, due_at FROM deployment_fetches WHERE number = $1 ORDER BY server`, d.Number)
	if err == nil {
		d.Deliveries, err = s.outbox.History(ctx, Event, d.ID)
	}
	return d, err
}

func (s *Service) addAnnouncement(ctx context.Context, d *Detail) error {
	var servers string
	var body []byte
	err := s.db.QueryRow(ctx, `SELECT servers, snapshot, body FROM deployment_announcements WHERE number = $1`, d.Number).Scan(&servers, &d.Snapshot, &body)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	}
	d.Servers = strings.Split(servers, "\n")
	d.Pointers, err = pointersOf(body)
	return err
}

func pointersOf(announcement []byte) ([]string, error) {
	var row struct {
		Pointers []string `json:"pointers"`
	}
	err := json.Unmarshal(announcement, &row, asServed)
	return row.Pointers, err
}
