package handlers_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func (r *rig) write(path, content string) {
	path = filepath.Join(r.inbox, path)
	must(0, os.MkdirAll(filepath.Dir(path), 0o755))
	must(0, os.WriteFile(path, []byte(content), 0o644))
}

func TestSyncRoutes(t *testing.T) {
	each(t, func(r *rig) {
		r.write("m/a", "one")
		r.write("m/b c", "two")
		job := fmt.Sprint("/api/syncs/", decode[object](r.expect(200, `"status":"Pending"`, "POST /api/syncs", "path=m/&paths=a&paths=b+c&paths=<i>"))["id"])
		r.await("GET "+job, `"status":"Failed"`)
		r.expect(200, `"filesTotal":3,"filesCopied":2,"filesSkipped":0,"filesFailed":1`, "GET "+job, "")
		r.expect(200, `[{"number":2,"status":"Completed","files":1,`, "GET "+job+"/tasks?limit=1&offset=1", "")
		r.expect(200, `[{"path":"m/\u003ci\u003e","reason":"`, "GET "+job+"/failures", "")
		r.expect(200, "m/&lt;i&gt;", "GET "+job[4:], "")
		r.expect(200, `"status":"Failed"`, "POST "+job+"/cancel", "")

		r.write("m/<i>", "three")
		r.expect(303, "", "POST "+job[4:]+"/retry", "")
		r.await("GET /api/syncs?status=completed", `"percentage":100`)
		r.expect(200, job[4:], "GET /syncs", "")
		r.expect(200, `{"name":"b c","folder":false,"size":3}],"more":false`, "GET /api/stores/IN?path=m", "")
		r.expect(200, `"modelType":"NFS","defaultSource":true`, "GET /api/stores", "")
	})
}

func TestARequestThatWaitsGetsAnHonestStatus(t *testing.T) {
	onSQLite(t, func(r *rig) {
		r.write("m/a", "one")
		r.write("lacking/tileset.json", `{"root":{"content":{"uri":"lost.b3dm"}}}`)
		dry := decode[object](r.expect(200, `"include":["a"],"exclude":["/tmp"]`, "POST /api/syncs", "path=m&include=a&exclude=/tmp&dryRun=true&wait=true"))
		job := fmt.Sprint("/api/syncs/", dry["id"])
		r.expect(200, `[{"action":"copy","path":"m/a","size":3,"done":false}]`, "GET "+job+"/changes", "")
		r.expect(200, "copy,m/a,3,false", "GET "+job+"/changes.csv", "")
		r.expect(200, "Run for real", "GET "+job[4:], "")
		r.expect(200, `"dryRun":true`, "POST "+job+"/again?wait=1", "")
		r.expect(200, `"succeeded":true`, "POST "+job+"/again", "dryRun=false&wait=true")
		r.expect(200, `"filesCopied":0,"filesSkipped":1`, "POST /api/syncs", "path=m&wait=true")

		r.expect(424, `{"status":424,"message":"the sync failed: the source`, "POST /api/syncs", "path=nowhere&wait=true")
		lacking := decode[struct{ Sync object }](r.expect(424, "is incomplete: the model refers to 1 file", "POST /api/syncs", "path=lacking&wait=true")).Sync
		r.expect(424, `"succeeded":false`, fmt.Sprint("GET /api/syncs/", lacking["id"], "?wait=true"), "")
		r.expect(200, ">Incomplete<", "GET /syncs", "")
		r.expect(200, fmt.Sprint("made sync ", lacking["id"]), "GET /api/audit", "")
	})
}

func TestSyncsAreFoundByPathAndDate(t *testing.T) {
	each(t, func(r *rig) {
		var created string
		for _, body := range []string{"path=City/north", "path=city_1&destinationPath=100%25"} {
			created = fmt.Sprint(decode[object](r.expect(200, "", "POST /api/syncs", body))["created"])
		}
		for query, want := range map[string]int{
			"q=CITY": 2, "q=+city/North/+": 1, "q=city_": 1, "q=%25": 1, "q=out:100": 1, "q=village": 0, "q=%00": 0,
			"createdFrom=2020-01-01&createdTo=" + created[:10]: 2, "q=city_&createdTo=" + created[:19]: 1, "createdTo=2020-01-01": 0, "createdFrom=2999-01-01": 0,
		} {
			if got := decode[[]object](r.expect(200, "", "GET /api/syncs?"+query, "")); len(got) != want {
				r.Errorf("%s finds %d, want %d", query, len(got), want)
			}
			if got := strings.Count(r.expect(200, "", "GET /syncs?"+query, "").Body.String(), `id="sync-`); got != want {
				r.Errorf("the page of %s has %d, want %d", query, got, want)
			}
		}
	})
}

func TestSavedSyncRoutes(t *testing.T) {
	each(t, func(r *rig) {
		r.write("m /a", "one")
		r.expect(200, `"schedule":"30 2 1 1 *","timeZone":"Europe/Berlin"`, "POST /api/saved-syncs",
			"name=<b>&path=m+&exclude=/tmp,*.{a,b}&mirror=true&maxDelete=5&bandwidthLimit=1MiB&schedule=30+2+1+1+*&timeZone=europe/berlin")
		const settings = `"path":"./m /","destination":"out","destinationPath":"./m /","include":[],"exclude":["/tmp","*.{a,b}"],"mirror":true,"maxDelete":"5","verify":true,"bandwidthLimit":1048576`
		r.expect(200, settings+`,"nextRun":null`, "PATCH /api/saved-syncs/1", "paused=true&verify=true")
		r.expect(200, `-01-01T01:30:00Z","lastRun":null`, "PATCH /api/saved-syncs/1", "paused=false")
		r.expect(400, "schedule: ", "PATCH /api/saved-syncs/1", "schedule=nightly")
		r.expect(200, `"savedSyncID":1`, "POST /api/saved-syncs/1/run?wait=true", "")
		r.expect(200, `"filesCopied":1`, "GET /api/saved-syncs", "")
		r.expect(200, `"path":"m "`, "GET /api/syncs?savedSync=1", "")
		for _, page := range []string{"/syncs", "/saved-syncs/1", "/saved-syncs/1/edit"} {
			r.expect(200, "&lt;b&gt;", "GET "+page, "")
		}
		r.expect(200, `"mirror":false,"maxDelete":null`, "PATCH /api/saved-syncs/1", "mirror=false")
		r.expect(200, "deleted", "DELETE /api/saved-syncs/1", "")
		r.expect(404, "no saved sync", "POST /api/saved-syncs/1/run", "")
	})
}

func TestSyncRefusals(t *testing.T) {
	each(t, func(r *rig) {
		for body, want := range map[string]string{
			`{"path":"../x"}`:                          "path: must be a path inside",
			`{"path":"m","paths":[]}`:                  "paths: is empty",
			`{"path":"m","paths":[1]}`:                 "paths: must hold only strings",
			`{"path":"m","batchNumber":0}`:             "batchNumber: must be a whole number",
			`{"path":"m","maxDelete":5}`:               "maxDelete: is only for a mirror",
			`{"path":"m","mirror":true,"paths":["a"]}`: "mirror: needs the whole folder",
			`{"path":"m","bandwidthLimit":10}`:         "bandwidthLimit: must be at least",
			`{"path":"m","wait":null}`:                 "wait: is empty",
			`{"path":"m","dryRun":"dry"}`:              "dryRun: must be true or false",
		} {
			r.expect(400, want, "POST /api/syncs", body)
		}
		for _, c := range []struct{ query, body, want string }{
			{"?dryRun=true", "", "dryRun: belongs in the body"},
			{"", "&dry=true", `no field \"dry\"`},
			{"", "&dest=in", `no field \"dest\"`},
			{"", "&exclude[]=*.key", "did you mean exclude?"},
			{"", "&paths=", "paths: is empty"},
			{"", "&paths=%0A&paths=+", "paths: is empty"},
			{"", "&dryRun", "dryRun: is empty"},
		} {
			r.expect(400, c.want, "POST /api/syncs"+c.query, "path=m"+c.body)
			r.expect(400, "", "POST /syncs"+c.query, "path=m"+c.body)
		}
		if started := decode[[]object](r.call("GET /api/syncs", "")); len(started) > 0 {
			r.Errorf("a refused request started %v", started)
		}
		r.expect(400, `value="../typed"`, "POST /syncs", "path=../typed")
		r.expect(400, "status: must be", "GET /api/syncs?status=done", "")
		r.expect(404, "no sync", "GET /api/syncs/7/tasks", "")
		r.expect(404, "", "GET /api/stores/in?path=nowhere", "")
		for _, line := range []string{"GET /api/syncs", "GET /api/stores", "POST /ingestion", "GET /jobStatus/1"} {
			r.expect(401, "token", line, "", "Authorization", "")
		}
	})
}

func TestStoreTriggerRoutes(t *testing.T) {
	each(t, func(r *rig) {
		const model = `"modelId":"3f2b8c1e-0a4d-4e6f-9b7a-1c2d3e4f5a6b"`
		run := func(line, body string) {
			id := decode[object](r.expect(201, `"jobID":`, line, body))["jobId"]
			r.await(fmt.Sprint("GET /jobStatus/", id), `{"percentage":100,"status":"Completed"}`)
		}
		r.write("city/north/t.json", "{}")
		run("POST /ingestion", `{`+model+`,"modelName":"city/north","tilesetFilename":"t.json","metadata":{"productName":"p"}}`)
		r.expect(200, `"name":"t.json"`, "GET /api/stores/out?path=3f2b8c1e-0a4d-4e6f-9b7a-1c2d3e4f5a6b/north", "")
		run("POST /jobOperations/delete", `{`+model+`,"productId":"p","productVersion":1,"productName":"p","productType":"t","producerName":"x","productSubType":"s"}`)
		r.expect(200, `"entries":[]`, "GET /api/stores/out", "")

		r.expect(400, `no field \"colour\"`, "POST /jobOperations/ingestion", `{"colour":1}`)
		r.expect(400, "metadata: must be an object", "POST /ingestion", `{`+model+`,"modelName":"a","tilesetFilename":"t","metadata":[]}`)
		r.expect(400, "productId: is required", "POST /jobOperations/delete", `{`+model+`}`)
		r.expect(404, "no sync", "GET /jobStatus/3f2b8c1e-0a4d-4e6f-9b7a-1c2d3e4f5a6b", "")
	})
}
