package handlers_test

import (
	"crypto/md5"
	"fmt"
	"strings"
	"testing"
)

const (
	triangle   = "POLYGON((1 1,5 1,1 5,1 1))"
	geometry   = `{"type":"Polygon","coordinates":[[[1,1],[5,1],[1,5],[1,1]]]}`
	multipart  = "multipart/form-data; boundary=b"
	uploadBody = "--b\r\nContent-Disposition: form-data; name=\"name\"\r\n\r\ntown\r\n" +
		"--b\r\nContent-Disposition: form-data; name=\"coverage\"\r\n\r\n\r\n" +
		"--b\r\nContent-Disposition: form-data; name=\"coverage\"; filename=\"a.geojson\"\r\n\r\n\ufeff" + geometry + "\r\n--b--\r\n"
)

func TestEverySpellingOfARequestGivesTheSameTask(t *testing.T) {
	each(t, func(r *rig) {
		for body, contentType := range map[string]string{
			"name=town&coverage=Polygon ((1 1, 5 1, 1 5, 1 1))":                                     "application/x-www-form-urlencoded",
			"NAME= town &Coverage=SRID=4326;" + triangle + "&&store=&":                              "application/x-www-form-urlencoded",
			"name=town&coverage=" + geometry:                                                        "application/x-www-form-urlencoded",
			`{"name":"town","coverage":"` + triangle + `"}`:                                         "application/x-www-form-urlencoded",
			`{"name":"town","coverage":` + geometry + `,"updateInterval":60,"expirationDate":null}`: "application/json",
			uploadBody: multipart,
		} {
			task := decode[object](r.expect(200, "", "POST /api/tasks", body, "Content-Type", contentType))
			if task["name"] != "town" || task["coverage"] != triangle || task["updateInterval"] != 60.0 || task["expirationDate"] != nil {
				r.Errorf("%q gives %v", body, task)
			}
		}
	})
}

func TestTasksAreFoundChangedAndDeleted(t *testing.T) {
	each(t, func(r *rig) {
		r.expect(200, `"warning":"expirationDate is in the past`, "POST /api/tasks", "name=old&coverage=land&expirationDate=2020-05-01T02:00:00+02:00")
		r.expect(200, `"URL":"`+base+`/data/2_town.osm.pbf"`, "POST /api/tasks", "name=town&coverage="+triangle)
		for target, count := range map[string]int{"": 2, "?id=2": 1, "?name=old": 1, "?id=2&name=old": 0, "/2": 1, "/id=2": 1, "/id=9": 0, "/name=old": 1, "?name=%00'": 0} {
			if tasks := decode[[]object](r.expect(200, "", "GET /api/tasks"+target, "", "Authorization", "")); len(tasks) != count {
				r.Errorf("%s gives %v", target, tasks)
			}
		}
		r.expect(200, `"expirationDate":"2020-05-01T00:00:00Z"`, "GET /api/tasks/1", "")
		r.expect(200, `"state":"paused"`, "PATCH /api/tasks/2", `{"paused":true}`)
		r.expect(400, "nothing to change", "PATCH /api/tasks/2", "")
		r.expect(400, "name: cannot change", "PATCH /api/tasks/2", "name=other")
		r.expect(400, "did you mean updateInterval", "PATCH /api/tasks/2", "interval=5")
		r.expect(400, "given twice", "PATCH /api/tasks/2", "paused=true&paused=false")
		r.expect(400, "JSON", "POST /api/tasks", `{"name":`, "Content-Type", "application/json")
		r.expect(400, "id: must be", "GET /api/tasks/x", "")
		r.expect(401, `"status":401`, "DELETE /api/tasks/2", "", "Authorization", "")
		r.expect(200, `"status":200`, "DELETE /api/tasks", "id=2")
		for _, line := range []string{"GET /api/tasks/2", "DELETE /api/tasks/2", "POST /api/tasks/2/update", "GET /api/tasks/2/versions"} {
			r.expect(404, "no task with id 2", line, "")
		}
		r.expect(404, "it is expired", "GET /data/1_old.osm.pbf", "")
	})
}

func TestRegionsAndEstimates(t *testing.T) {
	each(t, func(r *rig) {
		r.expect(200, `"id":"land"`, "GET /api/regions?q=LAN", "")
		r.expect(200, fmt.Sprintf(`"downloadBytes":%d`, len(r.planet.File("/land-latest.osm.pbf"))), "POST /api/estimate", "coverage="+triangle)
	})
}

// publish makes the first task's next version.
func (r *rig) publish(version int) {
	r.planet.Commit(r.editor.Edit(50)...)
	r.expect(200, "", "POST /api/tasks/1/update", "")
	r.await("GET /api/tasks/1", fmt.Sprintf(`"version":%d`, version))
}

func TestADownloadNeverMixesVersions(t *testing.T) {
	each(t, func(r *rig) {
		const newest, first = "GET /data/1_town.osm.pbf", "GET /data/1_town-v1.osm.pbf"
		r.expect(200, "", "POST /api/tasks", "name=town&updateInterval=3600&coverage="+triangle)
		r.await("GET /api/tasks/1", `"version":1`)
		reply := r.expect(200, "OSMHeader", newest, "")
		file, etag := reply.Body.String(), reply.Header().Get("ETag")
		r.expect(304, "", newest, "", "If-None-Match", etag)
		r.expect(206, file[100:], newest, "", "Range", "bytes=100-", "If-Range", etag)
		for range 2 { // computed, then stored
			r.expect(200, fmt.Sprintf("%x  1_town.osm.pbf\n", md5.Sum([]byte(file))), newest+".md5", "")
		}

		modified := reply.Header().Get("Last-Modified")
		r.expect(304, "", newest, "", "If-Modified-Since", modified)

		r.publish(2) // most likely within the same second
		r.expect(200, "OSMHeader", newest, "", "If-Modified-Since", modified)
		r.expect(200, "OSMHeader", newest, "", "Range", "bytes=100-", "If-Range", modified)
		r.expect(412, "", newest, "", "Range", "bytes=100-", "If-Unmodified-Since", modified)
		r.expect(200, "OSMHeader", newest, "", "Range", "bytes=100-", "If-Range", etag)
		r.expect(200, "OSMHeader", newest, "", "If-Modified-Since", "Fri, 01 Jan 2100 00:00:00 GMT")
		if policy := r.expect(200, file, first, "").Header().Get("Cache-Control"); !strings.Contains(policy, "immutable") {
			r.Errorf("a version is %q", policy)
		}
		r.publish(3)
		r.expect(206, file[100:], first, "", "Range", "bytes=100-", "If-Range", etag)
		r.expect(200, fmt.Sprintf("%x  1_town-v1.osm.pbf\n", md5.Sum([]byte(file))), first+".md5", "")
		r.expect(404, "yet to come", "GET /data/1_town-v4.osm.pbf", "")
		r.expect(200, r.expect(200, "", newest, "").Body.String(), newest+"?at=2100-01-01&cache=1", "")
		r.expect(404, "is kept from", newest+"?at=2001-01-01T12:00:00Z", "")
		for _, bad := range []string{newest + "?at=", newest + "?at=yesterday", newest + "?at=01/02/2026", first + "?at=2100-01-01"} {
			r.expect(400, "at", bad, "")
		}
		r.expect(200, `name="at"`, "GET /tasks/1", "")
		r.expect(404, "another name", "GET /data/1_other.osm.pbf", "")
		r.expect(404, "", "GET /data/freshet.db", "")
		r.expect(200, "END", "GET /data/1_town.poly", "")
		r.expect(200, "Open Database License", "GET /data/LICENSE.txt", "")

		r.expect(200, "sequenceNumber=3", "GET /replication/1/state.txt", "")
		r.expect(200, `timestamp=2026-03-01T00\:00\:00Z`, "GET /replication/1/000/000/001.state.txt", "")
		r.expect(200, "\x1f\x8b", "GET /replication/1/000/000/002.osc.gz", "")
		r.expect(404, "", "GET /replication/1/000/000/004.osc.gz", "")
		r.expect(404, "", "GET /replication/1/000/000/000.state.txt", "")
		r.expect(200, "sequenceNumber=3", "GET /replication/1//state.txt", "")
		r.expect(200, "sequenceNumber=3", "GET /replication/1/", "")
		for _, from := range []string{"/changes.osc.gz?from=1", "//changes.osc.gz?from=2", "/changes.osc.gz?from=3"} {
			header := r.expect(200, "\x1f\x8b", "GET /replication/1"+from, "").Header()
			if r.expect(304, "", "GET /replication/1"+from, "", "If-None-Match", header.Get("ETag")); header.Get("Freshet-Version") != "3" {
				r.Errorf("%s has the header %v", from, header)
			}
		}
		r.expect(404, "no version 4 yet", "GET /replication/1/changes.osc.gz?from=4", "")
		r.expect(404, "no task", "GET /replication/9/changes.osc.gz?from=1", "")
		for _, query := range []string{"", "?from=0", "?from=x"} {
			r.expect(400, "from: must be", "GET /replication/1/changes.osc.gz"+query, "")
		}

		r.expect(200, `"version":1,"URL":"`+base+`/data/1_town-v1.osm.pbf"`, "GET /api/tasks/1/versions?offset=2", "")
		if link := r.expect(200, `"taskID":1`, "GET /api/taskstats?taskID=1&limit=1&apikey="+token, "").Header().Get("Link"); link != "<"+base+`/api/taskstats?limit=1&offset=1&taskID=1>; rel="next"` {
			r.Errorf("the next page is at %s", link)
		}
		r.expect(400, "limit: must be", "GET /api/taskstats?limit=0", "")
	})
}
