package outbox

import (
	"context"
	"slices"
	"time"

	"freshet/core/db"
)

const bytesPerPass = 4 << 20

// load reads the deliveries that have been due longest. It keeps no position,
// so it cannot pass over a row.
func (s *sender) load(ctx context.Context) ([]*pendingMessage, error) {
	limit := s.transport.perRequest
	if s.healthy {
		limit *= s.transport.inFlight * wavesPerPass
	}
	where := `destination = $1 AND state = 'waiting' AND due_at <= $2`
	if s.transport.ordered {
		where += ` AND NOT EXISTS (SELECT 1 FROM outbox_deliveries e
			WHERE e.subject = d.subject AND e.destination = d.destination AND e.id < d.id AND e.` + isWaiting + `)`
	}
	due, err := db.All[pendingMessage](ctx, s.db, `SELECT id AS row_id, event, subject, message_id AS id, size, attempts
		FROM outbox_deliveries d WHERE `+where+` ORDER BY due_at, d.id LIMIT $3`, s.to.Name, time.Now(), limit)
	if err != nil || len(due) == 0 {
		return nil, err
	}
	var messages []*pendingMessage
	for i, size := 0, 0; i < len(due) && size < bytesPerPass; i++ {
		messages, size = append(messages, &due[i]), size+due[i].Size
	}
	return s.withBodies(ctx, messages)
}

// withBodies leaves out a message that has been replaced since its row was read.
func (s *sender) withBodies(ctx context.Context, messages []*pendingMessage) ([]*pendingMessage, error) {
	bodies, err := db.All[struct {
		Delivery   int64
		Attributes string
		Body       []byte
	}](ctx, s.db, `SELECT delivery, attributes, body FROM outbox_bodies WHERE delivery IN (`+db.List(0, len(messages))+`)`, rowsOf(messages)...)
	empty := byRow(messages)
	for i := 0; err == nil && i < len(bodies); i++ {
		m := empty[bodies[i].Delivery]
		delete(empty, m.RowID)
		m.Body = bodies[i].Body
		m.Attributes, err = decodeAttributes(bodies[i].Attributes)
	}
	return slices.DeleteFunc(messages, func(m *pendingMessage) bool { return empty[m.RowID] != nil }), err
}

func byRow(messages []*pendingMessage) map[int64]*pendingMessage {
	index := make(map[int64]*pendingMessage, len(messages))
	for _, m := range messages {
		index[m.RowID] = m
	}
	return index
}

func rowsOf(messages []*pendingMessage) []any {
	rows := make([]any, len(messages))
	for i, m := range messages {
		rows[i] = m.RowID
	}
	return rows
}
