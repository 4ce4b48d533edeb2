package ledger

import (
	"cmp"
	"context"
	"slices"
	"time"

	"freshet/core/db"
)

// Summary counts the ledger. Stranded is every row that is not published.
type Summary struct {
	Total, Published, Stranded, Parked int64
	Oldest                             time.Time // when the first of the stranded got its row
	OldestUnparked                     time.Time
}

// Summary takes the same time however many rows there are.
func (s *Service) Summary(ctx context.Context) (Summary, error) {
	sum, err := db.One[Summary](ctx, s.db, `SELECT CAST(COALESCE(SUM(total), 0) AS BIGINT) AS total,
			COALESCE(MAX(total) FILTER (WHERE state = $1), 0) AS published, COALESCE(MAX(total) FILTER (WHERE state = $2), 0) AS parked,
			(SELECT created_at FROM deployments WHERE published_at IS NULL ORDER BY number LIMIT 1) AS oldest,
			(SELECT created_at FROM deployments WHERE number IN (`+firstIn(Waiting)+`, `+firstIn(Held)+`, `+firstIn(Publishing)+`)
				ORDER BY number LIMIT 1) AS oldest_unparked
		FROM ledger_counts`, Published, Parked)
	sum.Stranded = sum.Total - sum.Published
	return sum, err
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
