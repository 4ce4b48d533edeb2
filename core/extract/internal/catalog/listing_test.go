package catalog

import (
	"context"
	"runtime"
	"slices"
	"testing"
	"time"

	"freshet/core/db"
	"freshet/core/db/dbtest"
)

func TestAListingHoldsNoConnectionWhileItCallsBack(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		ctx := t.Context()
		for _, name := range []string{"a", "b", "a"} {
			_, err := database.Exec(ctx, `INSERT INTO tasks (name, coverage, box, region, strategy, updateInterval, paused, addedDate, sketch)
				VALUES ($1, 'wkt', '', '', 'smart', 0, TRUE, '2026-01-01 00:00:00+00:00', '[]')`, name)
			if err != nil {
				t.Fatal(err)
			}
		}
		if _, err := database.Exec(ctx, `INSERT INTO task_progress (task_id) SELECT id FROM tasks`); err != nil {
			t.Fatal(err)
		}
		// Nested deeper than any pool, listings that held connections would wait for one another.
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		var ids []int64
		var nest func(depth int) error
		nest = func(depth int) error {
			visit := func(id int64) error {
				if ids = append(ids, id); id > 1 || depth == 0 {
					return nil
				}
				return nest(depth - 1)
			}
			listing, filter := &Catalog{DB: database}, Filter{Name: "a"}
			if depth%2 == 0 {
				return listing.Each(ctx, filter, func(e Extract, _ string) error { return visit(e.ID) })
			}
			return listing.EachSketch(ctx, filter, func(s Sketch) error { return visit(s.ID) })
		}
		depth := 2*runtime.NumCPU() + 20
		if err := nest(depth - 1); err != nil || !slices.Equal(ids, append(slices.Repeat([]int64{1}, depth), slices.Repeat([]int64{3}, depth)...)) {
			t.Errorf("visited %v; %v", ids, err)
		}
	})
}
