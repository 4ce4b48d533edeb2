package filesync

import (
	"context"

	"freshet/core/db"
)

// Failure is a file that did not reach the destination. Bytes of its path that
// are not text are spelt as \xff.
type Failure struct{ Path, Reason string }

// Failures returns a page of a job's failures.
func (s *Service) Failures(ctx context.Context, j Job, page db.Page) ([]Failure, error) {
	return db.AllFunc(ctx, s.db, func(row db.Scanner) (f Failure, err error) {
		err = row.Scan(&f.Path, &f.Reason)
		f.Path = db.Text(f.Path)
		return f, err
	}, `SELECT path, reason FROM sync_failures WHERE sync = $1 ORDER BY batch, path LIMIT $2 OFFSET $3`, j.number, page.Limit, page.Offset)
}

func addFailures(ctx context.Context, tx *db.Tx, j Job, batch int64, failures []Failure) error {
	for _, f := range failures {
		// A folder that changes while it is read can list a file twice.
		_, err := tx.Exec(ctx, `INSERT INTO sync_failures (sync, batch, path, reason) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
			j.number, batch, []byte(f.Path), db.Text(f.Reason))
		if err != nil {
			return err
		}
	}
	return nil
}
