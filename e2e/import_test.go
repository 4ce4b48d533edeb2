package e2e

import (
	"database/sql"
	"errors"
	"net/url"
	"path/filepath"
	"regexp"
	"testing"

	_ "github.com/mattn/go-sqlite3"

	"freshet/core/db/dbtest"
)

// The key is in base64, and so can begin with a plus.
const oldKey = "+AAAbbbbCCCCdddd/EEEffffGGGGhhhh+IIIjjjjKKK="

const oldDatabase = `
	CREATE TABLE users (name TEXT PRIMARY KEY, email TEXT UNIQUE, role TEXT, apikey TEXT, approved TINYINT DEFAULT 0, signupDate DATETIME);
	CREATE TABLE tasks (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT, coverage BLOB UNIQUE, URL TEXT, expirationDate TEXT,
		updateInterval INTEGER DEFAULT 600, lastUpdated DATETIME, addedDate DATETIME, averageRuntime TEXT, authorName TEXT);
	INSERT INTO users VALUES ('admin', NULL, 'admin', 'masterpassword', 1, NULL), ('stranger', 's@example.org', 'user', 'unapproved', 0, NULL),
		('Relief Team', 'r@example.org', 'user', '` + oldKey + `', 1, '2020-12-25 16:13:36.697 +00:00');
	INSERT INTO tasks (id, name, coverage, expirationDate, updateInterval, addedDate, authorName) VALUES
		(3, 'camp', '{"type":"Feature","geometry":{"type":"Polygon","coordinates":[[[1,1],[6,1],[6,6],[1,1]]]},"properties":null}', '', 300, '2021-01-02 03:04:05.678 +00:00', 'Relief Team'),
		(5, 'all', '{"geofabrikRegion":"land"}', '2999-05-01T00:00:00.000Z', 'soon', NULL, 'stranger'),
		(6, 'past', '{"geofabrikRegion":"old"}', '2020-05-01T00:00:00.000Z', 600, NULL, NULL),
		(7, 'lost', '{"geofabrikRegion":"atlantis"}', NULL, 600, NULL, NULL),
		(40, 'deleted', '', NULL, 600, NULL, NULL);
	DELETE FROM tasks WHERE id = 40`

func TestRealtimeOSMIsImportedWithItsURLsAndKeys(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "realtime osm?.db")
	old, err := sql.Open("sqlite3", (&url.URL{Scheme: "file", Path: file}).String())
	check(t, err)
	_, err = old.ExecContext(t.Context(), oldDatabase)
	check(t, errors.Join(err, old.Close()))
	dbtest.EachURL(t, func(t *testing.T, databaseURL string) {
		_, settings := plotUpstream(t)
		s := serve(t, newUpstream(t), append(settings, "FRESHET_ADMIN_TOKEN="+adminToken, "FRESHET_DATABASE_URL="+databaseURL)...)
		mustReport := func(want string, args ...string) {
			t.Helper()
			if out, err := s.execute(append([]string{"import-realtime-osm", file}, args...)...); err == nil || !regexp.MustCompile(`(?s)`+want).MatchString(out) {
				t.Errorf("the import ends with %v: %s", err, out)
			}
		}
		mustReport(`key of "admin".*never approved.*"soon" is no interval.*Task 5 has no owner.*has expired.*Not taken: task 7.*Would take 2 tasks and 2 users`, "--dry-run")
		expectReply(t, 200, "[]", "GET", s.url+"/api/tasks")
		s.withKey(adminToken, 200, "POST", "/api/users", url.Values{"name": {"RELIEF TEAM"}})
		mustReport(`already.*its owner could not be taken.*Took 1 task and 1 user.*3 could not be taken`)
		s.withKey(adminToken, 200, "DELETE", "/api/users/relief team", nil)
		mustReport("Took 1 task and 1 user; 2 were taken before.*1 could not be taken")

		s.awaitVersion(oldKey, 3, 1)
		get(t, s.url+"/data/3_camp.osm.pbf")
		expectReply(t, 200, `"updateInterval":300,"lastUpdated":"`, "GET", s.url+"/api/tasks/3")
		expectReply(t, 200, `"addedDate":"2021-01-02T03:04:05.678Z"`, "GET", s.url+"/api/tasks/3")
		expectReply(t, 200, `"region":"land"`, "GET", s.url+"/api/tasks/5")
		expectReply(t, 403, "owner", "DELETE", s.url+"/api/tasks/5?apikey="+oldKey)
		expectReply(t, 200, "deleted", "DELETE", s.url+"/api/tasks/3?apikey="+oldKey)
		s.withKey("masterpassword", 401, "GET", "/api/users", nil)
		if added := decode[task](t, s.withKey(oldKey, 200, "POST", "/api/tasks", url.Values{"name": {"new"}, "coverage": {"1,1,2,2"}})); added.ID != 41 {
			t.Errorf("a new task has the id %d", added.ID)
		}
		s.withKey(adminToken, 200, "DELETE", "/api/users/relief team", nil)
		mustReport("Took 0 tasks and 0 users; 4 were taken before")
		s.withKey(oldKey, 401, "GET", "/api/estimate", nil)
	})
}
