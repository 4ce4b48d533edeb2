package handlers_test

import (
	"fmt"
	"testing"
)

func TestEverySpellingOfAFilterGivesTheSameTask(t *testing.T) {
	each(t, func(r *rig) {
		const want = `"filter":["roads","n/amenity=cafe,bar"],"formats":["gpkg","parquet"]`
		for _, body := range []string{
			inert + "coverage=land&filter=roads&filter=n/amenity=cafe,bar&formats=parquet&formats=gpkg",
			inert + "coverage=land&filter=%EF%BB%BFroads%0D%0A%0D%0A+n/amenity=cafe,bar+&formats=GPKG, .parquet",
			`{"name":"a-b","paused":true,"coverage":"land","filter":["roads","n/amenity=cafe,bar"],"formats":["gpkg","parquet"]}`,
		} {
			r.expect(200, want, "POST /api/tasks", body)
		}
		r.expect(200, `"gpkgURL":"`+base+`/data/3_a-b.gpkg"`, "GET /api/tasks/3", "")
		r.expect(200, want, "PATCH /api/tasks/1", "strategy=complete_boundaries")
		r.expect(200, `"strategy":"complete_boundaries"`, "PATCH /api/tasks/1", "strategy=&updateInterval=5")
		for n, cleared := range []string{"filter=&formats=", `{"filter":[],"formats":[]}`, `{"filter":null,"formats":null}`} {
			r.expect(200, `"filter":[],"formats":[]`, fmt.Sprint("PATCH /api/tasks/", n+1), cleared)
		}
		for body, cause := range map[string]string{
			"filter=x/highway": "filter: ", `{"filter":[1]}`: "only strings", "filter=a%00b": "filter: ", "filter=a%FF": "filter: ", "formats=shp": "the formats are",
		} {
			r.expect(400, cause, "PATCH /api/tasks/1", body)
		}
	})
}

func TestTheFormHasThemesAsCheckBoxes(t *testing.T) {
	onSQLite(t, func(r *rig) {
		r.expect(200, "<option selected>smart", "GET /tasks/new", "")
		r.task("POST /api/tasks", inert+"coverage=land&filter=n/shop&filter=water&filter=roads&formats=gpkg")
		page := r.expect(200, `value="roads" checked`, "GET /tasks/1/edit", "")
		r.expect(200, ">n/shop</textarea>", "GET /tasks/1/edit", "")
		for _, c := range []struct{ typed, want string }{
			{"themes=roads&themes=water&filter=n/shop&formats=gpkg", "[n/shop water roads] [gpkg]"}, // untouched
			{"themes=health&filter=n/shop%0D%0Aw/bridge", "[health n/shop w/bridge] []"},
		} {
			r.expect(303, "", "POST /tasks/1/edit", hidden(page)+c.typed)
			if task := r.firstTask(); fmt.Sprint(task["filter"], task["formats"]) != c.want {
				r.Errorf("%s gives %v and %v", c.typed, task["filter"], task["formats"])
			}
		}
		r.expect(409, "someone changed this", "POST /tasks/1/edit", hidden(page)+"filter=")
		r.expect(400, `value="health" checked`, "POST /tasks", inert+"coverage=land&themes=health&filter=x/y")
	})
}
