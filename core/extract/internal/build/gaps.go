package build

import (
	"context"
	"encoding/json"
	"strings"

	"freshet/core/db"
	"freshet/core/extract/internal/catalog"
	"freshet/core/osm"
	"freshet/core/osm/gap"
)

// foundGaps is the gaps of a new cut or update.
type foundGaps struct {
	gap.Gaps
	neighbours []string
}

// findGaps checks the outcome's selection. The suspects must include all its arrivals.
func (b *builder) findGaps(ctx context.Context, o *outcome, suspects osm.IDs) (err error) {
	if o.found.Gaps, err = b.finder.Find(ctx, o.selection, suspects); err == nil {
		o.found.neighbours, err = b.finder.Neighbours(ctx, o.found.Gaps)
	}
	return err
}

// storedArrivals returns the arrivals that the extract's last round left unexplained.
func storedArrivals(ctx context.Context, q db.Querier, e catalog.Extract) (ids osm.IDs, err error) {
	if e.Gaps.Summary == "" {
		return ids, nil
	}
	text, err := db.One[[]byte](ctx, q, `SELECT arrivals FROM task_gaps WHERE task_id = $1`, e.ID)
	if err == nil {
		err = json.Unmarshal(text, &ids)
	}
	return ids, err
}

func saveGaps(ctx context.Context, tx *db.Tx, o outcome) (err error) {
	switch {
	case !o.found.None():
		arrivals, _ := json.Marshal(o.found.Arrivals) // only numbers
		_, err = tx.Exec(ctx, `
			INSERT INTO task_gaps (task_id, summary, neighbours, arrivals) VALUES ($1, $2, $3, $4)
			ON CONFLICT (task_id) DO UPDATE SET summary = $2, neighbours = $3, arrivals = $4,
				obstacle = CASE WHEN task_gaps.neighbours = $3 THEN task_gaps.obstacle ELSE '' END,
				retry_at = CASE WHEN task_gaps.neighbours = $3 THEN task_gaps.retry_at END`,
			o.ID, o.found.String(), strings.Join(o.found.neighbours, "\n"), string(arrivals))
	case o.Gaps.Summary != "":
		_, err = tx.Exec(ctx, `DELETE FROM task_gaps WHERE task_id = $1`, o.ID)
	}
	return err
}
