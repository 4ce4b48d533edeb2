package changes

import (
	"context"
	"time"

	"freshet/core/db"
	"freshet/core/extract/internal/artifact"
	"freshet/core/osm/change"
)

const totalColumns = "task_id, number, theme, data_second, added, changed, removed, entered, exited, metres_added, metres_removed"

func rowsOf(id int64, v artifact.Version, totals change.Totals) (rows [][]any) {
	for theme, t := range totals {
		rows = append(rows, []any{id, v.Number, theme, v.DataTime.Unix(), t.Added, t.Changed, t.Removed, t.Entered, t.Left, t.MetresAdded, t.MetresRemoved})
	}
	return rows
}

// Period is the sum of the totals of some versions. An object counts once for each of them that changed it.
type Period struct {
	Start    time.Time
	From, To int64 // its first and last version
	Counted  int64 // how many versions the totals are of
	Totals   change.Totals
}

// Totals reads what a Counter has stored.
type Totals struct{ DB *db.DB }

// Periods sums up the versions after one number and up to another by the time of their data, in steps that
// count from 1970. It returns the periods in which something changed, oldest first.
func (t Totals) Periods(ctx context.Context, id, after, last int64, step time.Duration) (periods []Period, err error) {
	seconds := int64(step / time.Second)
	rows, err := db.All[struct {
		Period, First, Last, Counted int64
		Theme                        string
		change.Total
	}](ctx, t.DB, `SELECT data_second / $4 AS period, theme, MIN(number) AS first, MAX(number) AS last, COUNT(*) AS counted,
			SUM(added) AS added, SUM(changed) AS changed, SUM(removed) AS removed, SUM(entered) AS entered, SUM(exited) AS "left",
			SUM(metres_added) AS metres_added, SUM(metres_removed) AS metres_removed
		FROM task_totals WHERE task_id = $1 AND number > $2 AND number <= $3 GROUP BY 1, 2 ORDER BY 1`, id, after, last, seconds)
	for _, row := range rows {
		if start := time.Unix(row.Period*seconds, 0).UTC(); len(periods) == 0 || !periods[len(periods)-1].Start.Equal(start) {
			periods = append(periods, Period{Start: start, Totals: change.Totals{}})
		}
		p := &periods[len(periods)-1]
		if p.Totals[row.Theme] = row.Total; row.Theme == change.All {
			p.From, p.To, p.Counted = row.First, row.Last, row.Counted
		}
	}
	return periods, err
}

// Sum returns the totals of the versions after one number and up to another, or nil unless all were counted.
func (t Totals) Sum(ctx context.Context, id, after, last int64) (change.Totals, error) {
	const allTime = 200 * 365 * 24 * time.Hour
	periods, err := t.Periods(ctx, id, after, last, allTime)
	if len(periods) != 1 || periods[0].Counted != last-after {
		return nil, err
	}
	return periods[0].Totals, nil
}
