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
	Oldest                             time.Time // when the first of the stranded was claimed
	OldestUnparked                     time.Time
}

// Summary takes the same time however many rows there are.
func (s *Service) Summary(ctx context.Context) (Summary, error) {
	return db.OneFunc(ctx, s.db, func(row db.Scanner) (sum Summary, err error) {
		err = row.Scan(&sum.Total, &sum.Published, &sum.Parked, &sum.Oldest, &sum.OldestUnparked)
		sum.Stranded = sum.Total - sum.Published
		return sum, err
	}, `SELECT CAST(COALESCE(SUM(total), 0) AS BIGINT),
			COALESCE(MAX(total) FILTER (WHERE state = $1), 0), COALESCE(MAX(total) FILTER (WHERE state = $2), 0),
			(SELECT created_at FROM deployments WHERE published_at IS NULL ORDER BY number LIMIT 1),
			(SELECT created_at FROM deployments WHERE number IN (`+firstIn(Waiting)+`, `+firstIn(Held)+`, `+firstIn(Publishing)+`) ORDER BY number LIMIT 1)
		FROM ledger_counts`, Published, Parked)
}

func firstIn(state State) string {
	return `(SELECT MIN(number) FROM deployments WHERE published_at IS NULL AND state = '` + string(state) + `')`
}

// Throughput returns how many deployments were published in each of the last so
// many minutes, the present one last.
func (s *Service) Throughput(ctx context.Context, minutes int) ([]int64, error) {
	counts, last := make([]int64, minutes), time.Now().Unix()/60
	_, err := db.AllFunc(ctx, s.db, func(row db.Scanner) (minute int64, err error) {
		var published int64
		if err = row.Scan(&minute, &published); err == nil {
			counts[int64(minutes)-1-(last-minute)] = published
		}
		return minute, err
	}, `SELECT minute, published FROM ledger_minutes WHERE minute > $1 AND minute <= $2`, last-int64(minutes), last)
	return counts, err
}

func (s *Service) forgetMinutes(ctx context.Context) error {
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
	noRoom := s.space.reason()
	all, err := db.AllFunc(ctx, s.db, func(row db.Scanner) (c Catalyst, err error) {
		var cursor int64
		var snapshots string
		if err = row.Scan(&c.URL, &cursor, &c.Checked, &c.Error, &snapshots); cursor > 0 {
			c.Cursor = time.UnixMilli(cursor)
		}
		c.Error = cmp.Or(noRoom, c.Error, snapshots)
		return c, err
	}, `SELECT url, COALESCE(cursor_time, 0), checked_at, poll_error, snapshots_error FROM catalysts ORDER BY url`)
	return slices.DeleteFunc(all, func(c Catalyst) bool { return !slices.Contains(s.cfg.Servers, c.URL) }), err
}
