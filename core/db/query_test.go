package db_test

import (
	"database/sql"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"freshet/core/db"
	"freshet/core/db/dbtest"
)

// withNotes runs test on both databases, with an empty table of notes.
func withNotes(t *testing.T, test func(t *testing.T, d *db.DB)) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, d *db.DB) {
		timestamp := "TIMESTAMP"
		if d.IsPostgres() {
			timestamp = "TIMESTAMPTZ"
		}
		exec(t, d, `CREATE TABLE notes (id BIGINT PRIMARY KEY, body TEXT, due `+timestamp+`)`)
		test(t, d)
	})
}

func exec(t *testing.T, q db.Querier, query string, args ...any) int64 {
	t.Helper()
	n, err := q.Exec(t.Context(), query, args...)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func want[T comparable](t *testing.T, q db.Querier, rows []T, query string, args ...any) {
	t.Helper()
	got, err := db.All[T](t.Context(), q, query, args...)
	if err != nil || got == nil || !slices.Equal(got, rows) {
		t.Errorf("%s = %#v, %v; want %v", query, got, err, rows)
	}
}

func TestPlaceholdersBindByNumber(t *testing.T) {
	withNotes(t, func(t *testing.T, d *db.DB) {
		exec(t, d, `INSERT INTO notes (id, body) VALUES ($1, $2), ($3, $2)`, 1, "old", 2)
		if n := exec(t, d, "UPDATE notes -- don't\nSET body = $2 /* it's */ WHERE id = $1", 2, "new"); n != 1 {
			t.Errorf("%d rows updated, want 1", n)
		}
		want(t, d, []string{"old: it's $1", "new: it's $1"}, `SELECT body || ': it''s $1' FROM notes WHERE id >= $1 ORDER BY id`, 1)
	})
}

func TestNoRowsAndErrors(t *testing.T) {
	withNotes(t, func(t *testing.T, d *db.DB) {
		want(t, d, []int{}, `SELECT id FROM notes`)
		if _, err := db.One[int](t.Context(), d, `SELECT id FROM notes`); !errors.Is(err, sql.ErrNoRows) {
			t.Errorf("One = %v, want ErrNoRows", err)
		}
		for _, query := range []string{`SELECT due FROM nowhere`, `SELECT 1`, `SELECT 'soon'`} {
			if _, err := db.All[time.Time](t.Context(), d, query); err == nil {
				t.Errorf("%s gave times", query)
			}
		}
		if _, err := d.Exec(t.Context(), `DELETE FROM nowhere`); err == nil {
			t.Error("a bad statement succeeded")
		}
	})
}

func TestTimesRoundTripAndCompare(t *testing.T) {
	withNotes(t, func(t *testing.T, d *db.DB) {
		noon := time.Date(2024, 3, 1, 12, 0, 0, 0, time.UTC)
		times := []time.Time{noon, noon.Add(time.Microsecond), noon.Add(100 * time.Millisecond), noon.Add(110 * time.Millisecond), noon.Add(time.Second)}
		for i, due := range times {
			local := due.Add(999 * time.Nanosecond).In(time.FixedZone("", (2-i)*3600))
			exec(t, d, `INSERT INTO notes (id, due) VALUES ($1, $2)`, i, local)
		}
		want(t, d, times, `SELECT due FROM notes ORDER BY due`)
		for i, due := range times {
			local := due.In(time.FixedZone("", 9*3600))
			want(t, d, []int{i}, `SELECT id FROM notes WHERE due = $1`, &local)
			want(t, d, []int{i}, `SELECT COUNT(*) FROM notes WHERE due < $1`, local)
		}
		want(t, d, times[:1], `SELECT MIN(due) FROM notes`)
		want(t, d, times[3:4], `SELECT MAX(due) FROM notes WHERE id < 4`)
	})
}

func TestZeroTimeIsNull(t *testing.T) {
	withNotes(t, func(t *testing.T, d *db.DB) {
		exec(t, d, `INSERT INTO notes (id, due) VALUES (1, $1), (2, $2)`, time.Time{}, (*time.Time)(nil))
		want(t, d, []time.Time{{}, {}}, `SELECT due FROM notes WHERE due IS NULL`)
		want(t, d, []time.Time{{}}, `SELECT MAX(due) FROM notes`)
	})
}

func TestTxCommitsOnlyOnSuccess(t *testing.T) {
	withNotes(t, func(t *testing.T, d *db.DB) {
		var announced []int
		insert := func(id int, end func() error) error {
			return d.Tx(t.Context(), func(tx *db.Tx) error {
				exec(t, tx, `INSERT INTO notes (id) VALUES ($1)`, id)
				want(t, tx, []int{id}, `SELECT id FROM notes`)
				want(t, d, []int{}, `SELECT id FROM notes`) // neither blocked nor dirty
				tx.AfterCommit(func() { announced = append(announced, id) })
				return end()
			})
		}
		failure := errors.New("failure")
		if err := insert(1, func() error { return failure }); !errors.Is(err, failure) {
			t.Errorf("Tx = %v, want the work's error", err)
		}
		func() {
			defer func() { _ = recover() }()
			t.Errorf("Tx = %v, want a panic", insert(2, func() error { panic(failure) }))
		}()
		if err := insert(3, func() error { return nil }); err != nil {
			t.Fatal(err)
		}
		want(t, d, []int{3}, `SELECT id FROM notes`)
		if !slices.Equal(announced, []int{3}) {
			t.Errorf("announced %v, want only 3", announced)
		}
	})
}

func TestConcurrentWritersLoseNothing(t *testing.T) {
	withNotes(t, func(t *testing.T, d *db.DB) {
		exec(t, d, `INSERT INTO notes (id) VALUES (0)`)
		var writers sync.WaitGroup
		for range 30 {
			writers.Go(func() {
				err := d.Tx(t.Context(), func(tx *db.Tx) error {
					_, err := db.One[int](t.Context(), tx, `UPDATE notes SET id = id + $1 RETURNING id`, 1)
					return err
				})
				if err != nil {
					t.Error(err)
				}
			})
		}
		writers.Wait()
		want(t, d, []int{30}, `SELECT id FROM notes`)
	})
}

func TestAQueryOutsideATransactionCannotWrite(t *testing.T) {
	withNotes(t, func(t *testing.T, d *db.DB) {
		exec(t, d, `INSERT INTO notes (id) VALUES (1)`)
		for _, query := range []string{
			`DELETE FROM notes RETURNING id`, `UPDATE notes SET id = 2`, `WITH gone AS (DELETE FROM notes) SELECT 1`,
		} {
			_, allErr := db.All[int](t.Context(), d, query)
			_, oneErr := db.One[int](t.Context(), d, query)
			if allErr == nil || oneErr == nil {
				t.Errorf("%s gave %v and %v", query, allErr, oneErr)
			}
		}
		want(t, d, []int{1}, `SELECT id FROM notes`)
	})
}

func TestRowsAreScannedByName(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, d *db.DB) {
		type row struct {
			DataTime time.Time
			Files    struct{ Total int }
		}
		got, err := db.One[row](t.Context(), d, `SELECT 7 AS "files.total", NULL AS data_time`)
		if err != nil || got.Files.Total != 7 || !got.DataTime.IsZero() {
			t.Errorf("got %+v, %v", got, err)
		}
		if _, err := db.One[row](t.Context(), d, `SELECT 1 AS unknown`); err == nil {
			t.Error("a column with no field was dropped")
		}
	})
}
