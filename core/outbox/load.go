package outbox

import (
	"context"
	"fmt"
	"slices"
	"time"

	"freshet/core/db"
)

const roundBytes = 4 << 20

// load reads the deliveries that have been due longest. It keeps no position,
// so it cannot pass over a row.
func (c *courier) load(ctx context.Context) ([]*parcel, error) {
	limit := c.link.batchLength
	if c.open {
		limit *= c.link.inFlight * roundWaves
	}
	where := `destination = $1 AND state = 'waiting' AND due_at <= $2`
	if c.link.ordered {
		where += ` AND NOT EXISTS (SELECT 1 FROM outbox_deliveries e
			WHERE e.subject = d.subject AND e.destination = d.destination AND e.id < d.id AND e.` + isWaiting + `)`
	}
	parcels, err := db.AllFunc(ctx, c.outbox.db, scanParcel, `SELECT id, event, subject, message_id, size, attempts
		FROM outbox_deliveries d WHERE `+where+` ORDER BY due_at, id LIMIT $3`, c.to.Name, time.Now(), limit)
	if err == nil && len(parcels) > 0 {
		parcels, err = c.fill(ctx, withinBytes(parcels))
	}
	if err != nil {
		return nil, fmt.Errorf("read the deliveries that are due: %w", err)
	}
	return parcels, nil
}

func scanParcel(row db.Scanner) (*parcel, error) {
	p := &parcel{}
	return p, row.Scan(&p.row, &p.Event, &p.Subject, &p.ID, &p.size, &p.attempts)
}

func withinBytes(parcels []*parcel) []*parcel {
	total := 0
	for i, p := range parcels {
		if total += p.size; total >= roundBytes {
			return parcels[:i+1]
		}
	}
	return parcels
}

// fill reads the bodies, and leaves out a parcel that was replaced meanwhile.
func (c *courier) fill(ctx context.Context, parcels []*parcel) ([]*parcel, error) {
	empty := byRow(parcels)
	list, args := in(rowsOf(parcels))
	_, err := db.AllFunc(ctx, c.outbox.db, func(row db.Scanner) (id int64, err error) {
		var attributes string
		var body []byte
		if err := row.Scan(&id, &attributes, &body); err != nil {
			return id, err
		}
		p := empty[id]
		delete(empty, id)
		p.Body = body
		p.Attributes, err = decodeAttributes(attributes)
		return id, err
	}, `SELECT delivery, attributes, body FROM outbox_bodies WHERE delivery IN `+list, args...)
	return slices.DeleteFunc(parcels, func(p *parcel) bool { return empty[p.row] != nil }), err
}

func byRow(parcels []*parcel) map[int64]*parcel {
	index := make(map[int64]*parcel, len(parcels))
	for _, p := range parcels {
		index[p.row] = p
	}
	return index
}

func rowsOf(parcels []*parcel) []int64 {
	rows := make([]int64, len(parcels))
	for i, p := range parcels {
		rows[i] = p.row
	}
	return rows
}
