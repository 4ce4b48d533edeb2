package handlers_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"html"
	"math"
	formdata "mime/multipart"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"freshet/core/osm"
	"freshet/core/osm/area"
)

const inert = "name=town&paused=true&"

func (r *rig) task(line, body string) object {
	r.Helper()
	return decode[object](r.expect(200, "", line, body))
}

func (r *rig) firstTask() object { return decode[[]object](r.call("GET /api/tasks/1", ""))[0] }

// upload sends a form with a file, as a browser or curl -F does.
func (r *rig) upload(status int, part, line, form, field string, file []byte) *httptest.ResponseRecorder {
	r.Helper()
	var body strings.Builder
	parts := formdata.NewWriter(&body)
	for name, values := range must(url.ParseQuery(form)) {
		must(0, parts.WriteField(name, values[0]))
	}
	must(must(parts.CreateFormFile(field, "district")).Write(file))
	must(0, parts.Close())
	return r.expect(status, part, line, body.String(), "Content-Type", parts.FormDataContentType())
}

// circleKMZ has a circle of so many points around 5,5. It ends in a byte that looks like space.
func circleKMZ(points int) []byte {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	kml := must(archive.Create("doc.kml"))
	fmt.Fprint(kml, `<kml><Placemark><Polygon><outerBoundaryIs><LinearRing><coordinates>`)
	for n := range points + 1 {
		sin, cos := math.Sincos(2 * math.Pi * float64(n%points) / float64(points))
		fmt.Fprintf(kml, "%.7f,%.7f ", 5+cos, 5+sin)
	}
	fmt.Fprint(kml, `</coordinates></LinearRing></outerBoundaryIs></Polygon></Placemark></kml>`)
	must(0, archive.SetComment("a district\n"))
	must(0, archive.Close())
	return file.Bytes()
}

var coverageText = regexp.MustCompile(`(?s)<textarea[^>]* id="coverage"[^>]*>(.*?)</textarea>`)

func shownCoverage(page *httptest.ResponseRecorder) string {
	return html.UnescapeString(coverageText.FindStringSubmatch(page.Body.String())[1])
}

func TestALargeFileGivesTheSameAreaEverywhere(t *testing.T) {
	onSQLite(t, func(r *rig) {
		file := circleKMZ(area.MaxTaskPoints + 500)
		want := decode[object](r.upload(200, "", "POST /api/tasks", inert, "coverage", file))
		metres, _ := want["simplified"].(float64)
		points := strings.Count(fmt.Sprint(want["coverage"]), ",")
		if metres <= 0 || metres > 100 || points > area.MaxTaskPoints {
			r.Fatalf("it has %d points, and was simplified by %v m", points, metres)
		}
		r.upload(200, fmt.Sprintf(`"simplified":%v,`, metres), "POST /api/estimate", "", "coverage", file)

		checked := r.upload(200, fmt.Sprintf("at most %v m outwards", math.Ceil(metres)), "POST /tasks", "intent=check", "file", file)
		r.expect(303, "", "POST /tasks", hidden(checked)+inert+"coverage="+url.QueryEscape(shownCoverage(checked)))
		r.upload(303, "", "POST /tasks", inert+"coverage=land", "file", file)
		r.expect(303, "", "POST /tasks", hidden(checked)+inert+"coverage="+triangle)
		tasks := decode[[]object](r.call("GET /api/tasks", ""))
		for _, got := range tasks[1:3] {
			if got["coverage"] != want["coverage"] || got["simplified"] != metres {
				r.Errorf("task %v has another outline, simplified by %v m", got["id"], got["simplified"])
			}
		}
		if tasks[3]["simplified"] != 0.0 {
			r.Errorf("an outline that replaced the file is simplified by %v m", tasks[3]["simplified"])
		}
	})
}

func TestARefusedFileStaysOutOfTheForm(t *testing.T) {
	onSQLite(t, func(r *rig) {
		for _, file := range []string{"\x89PNG\r\n\x1a\n\x00", string(circleKMZ(5)[:100]), "a short note", "", "\ufeff\n"} {
			r.upload(400, "coverage: ", "POST /api/tasks", inert, "coverage", []byte(file))
			if page := r.upload(400, `role="alert">Area: `, "POST /tasks", inert+"coverage=land", "file", []byte(file)); shownCoverage(page) != "land" {
				r.Errorf("the form shows %q", shownCoverage(page))
			}
		}
	})
}

func TestAFileInUTF16IsSavedAsItWasPreviewed(t *testing.T) {
	onSQLite(t, func(r *rig) {
		for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
			file := must(unicode.UTF16(order, unicode.UseBOM).NewEncoder().Bytes([]byte(geometry + "\r\n")))
			checked := r.upload(200, "Source: Land", "POST /tasks", "intent=check", "file", file)
			r.expect(303, "", "POST /tasks", hidden(checked)+inert+"coverage="+url.QueryEscape(shownCoverage(checked)))
			r.upload(303, "", "POST /tasks", inert, "file", file)
		}
		for _, task := range decode[[]object](r.call("GET /api/tasks", "")) {
			if task["coverage"] != triangle {
				r.Errorf("the area is %v", task["coverage"])
			}
		}
	})
}

func TestSaveAsksAboutATypedRegion(t *testing.T) {
	onSQLite(t, func(r *rig) {
		r.task("POST /api/tasks", inert+"coverage="+triangle)
		for _, line := range []string{"POST /tasks", "POST /tasks/1/edit"} {
			page := r.expect(200, "nothing is saved yet", line, inert+"q=land&updateInterval=9&coverage="+triangle)
			if !strings.Contains(page.Body.String(), `name="region" value="land"`) || shownCoverage(page) != triangle {
				r.Errorf("%s shows %s", line, page.Body)
			}
		}
		if tasks := decode[[]object](r.call("GET /api/tasks", "")); len(tasks) != 1 || tasks[0]["updateInterval"] == 9.0 {
			r.Errorf("the tasks are %v", tasks)
		}
	})
}

func TestEachMarginStartsFromTheOutline(t *testing.T) {
	each(t, func(r *rig) {
		const patch = "PATCH /api/tasks/1"
		narrow := r.task("POST /api/tasks", inert+"margin=0.5km&coverage="+triangle)
		outline := must(area.Load(narrow["coverage"].(string)))
		if south := func(degrees float64) bool {
			return outline.Contains(osm.Point{Lon: 2 * osm.Degree, Lat: int32((1 - degrees) * osm.Degree)})
		}; !south(0.004) || south(0.006) || narrow["margin"] != 500.0 {
			r.Errorf("500 m give %v", narrow)
		}
		if wide := r.task(patch, "margin=9000"); wide["coverage"] == narrow["coverage"] {
			r.Error("a new margin changed nothing")
		}
		if shown := shownCoverage(r.expect(200, `value="9000"`, "GET /tasks/1/edit", "")); shown != triangle {
			r.Errorf("the Edit form shows %.80s", shown)
		}
		r.task(patch, "coverage=2,2,3,3&margin=500")
		if again := r.task(patch, "coverage="+triangle); again["coverage"] != narrow["coverage"] {
			r.Error("a new outline did not get the margin")
		}
		r.expect(200, `"coverage":"`+triangle, patch, `{"margin":null}`)
	})
}

func TestARegionWithAMarginGetsItsNeighbours(t *testing.T) {
	onSQLite(t, func(r *rig) {
		r.planet.AddRegion("vale", osm.Box{Min: osm.Point{Lon: 2 * osm.Degree, Lat: 2 * osm.Degree}, Max: osm.Point{Lon: 4 * osm.Degree, Lat: 4 * osm.Degree}})
		r.expect(200, `"region":"vale","sources":["land"]`, "POST /api/tasks", inert+"coverage=vale&margin=50km")
		r.expect(200, `"region":"vale","sources":["vale"]`, "PATCH /api/tasks/1", "margin=0")
		r.expect(200, `"region":"vale","sources":["land"]`, "PATCH /api/tasks/1", "margin=50km")
		r.expect(200, `"id":"land"`, "GET /api/estimate?coverage=vale&margin=50km", "")
		r.expect(400, "vale does not cover", "PATCH /api/tasks/1", "sources=vale")
	})
}

func TestOnlyAPersonsRequestReachesTheGeocoder(t *testing.T) {
	onSQLite(t, func(r *rig) {
		r.expect(400, "/api/places", "POST /api/tasks", inert+"coverage=Old Vale")
		r.expect(200, "Press Search", "POST /tasks", "intent=preview&q=vale")
		r.expect(200, "press Check", "POST /tasks", "intent=preview&coverage=r7")
		r.expect(200, "", "POST /tasks", "intent=check&q=vale&coverage=land")
		r.expect(401, "", "GET /api/places?q=vale", "", "Authorization", "")
		r.expect(400, "q: must be", "GET /api/places?q=+", "")
		if r.nominatim.Requests() != 0 {
			r.Errorf("the geocoder got %d requests", r.nominatim.Requests())
		}

		r.expect(200, `"coverage":"relation/7","attribution":"Found with Nominatim`, "GET /api/places?q=vale", "")
		r.expect(200, `value="relation/7">Old Vale &lt;b&gt;`, "POST /tasks", "q=Vale")
		r.expect(200, "Source: Land", "POST /tasks", "region=relation/7")
		r.expect(200, "Source: Land", "POST /tasks", "intent=preview&coverage=r7&margin=5")
		r.expect(200, `"coverage":"`+triangle, "POST /api/tasks", inert+"coverage=https://www.openstreetmap.org/relation/7")
		if r.nominatim.Requests() != 2 {
			r.Errorf("a search and an outline took %d requests", r.nominatim.Requests())
		}
	})
}

func TestTheFormAsksWhichRegionIsMeant(t *testing.T) {
	onSQLite(t, func(r *rig) {
		r.planet.AddRegion("west/land", osm.Box{Max: osm.Point{Lon: osm.Degree, Lat: osm.Degree}})
		r.expect(400, `<button name="region" value="west/land">`, "POST /tasks", inert+"coverage=Land")
		r.expect(200, `"region":"land"`, "POST /api/tasks", inert+"coverage=land")
	})
}
