package extract

import (
	"slices"
	"testing"

	"freshet/core/db"
	"freshet/core/db/dbtest"
)

func TestAListingHoldsNoConnectionWhileItCallsBack(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		ctx := t.Context()
		for _, name := range []string{"a", "b", "a"} {
			_, err := database.Exec(ctx, `INSERT INTO tasks (name, coverage, box, region, sources, strategy, updateInterval, paused, addedDate, sketch)
				VALUES ($1, 'wkt', '', '', '', 'smart', 0, TRUE, '2026-01-01 00:00:00+00:00', '[]')`, name)
			if err != nil {
				t.Fatal(err)
			}
		}
		var ids []int64
		visit := func(id int64) error {
			ids = append(ids, id)
			if held := database.Pool().Stats().InUse; held > 0 {
				t.Errorf("%d connections are held", held)
			}
			return nil
		}
		listing := Listing{&Service{db: database}, Filter{Name: "a"}}
		listErr := listing.Each(ctx, func(e Extract, _ string) error { return visit(e.ID) })
		sketchErr := listing.EachSketch(ctx, func(s Sketch) error { return visit(s.ID) })
		if listErr != nil || sketchErr != nil || !slices.Equal(ids, []int64{1, 3, 1, 3}) {
			t.Errorf("visited %v; %v, %v", ids, listErr, sketchErr)
		}
	})
}
