package e2e

import (
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"freshet/core/auth"
	"freshet/core/db/dbtest"
	"freshet/core/testenv"
)

const adminToken = "the-admin-token"

// withKey calls a path with a key, and wants a status.
func (s *server) withKey(key string, status int, method, path string, form url.Values) []byte {
	s.tb.Helper()
	r, err := send(s.tb.Context(), method, s.url+path+"?apikey="+url.QueryEscape(key), form)
	if check(s.tb, err); r.status != status {
		s.tb.Fatalf("%s %s gives %d %s, want %d", method, path, r.status, r.body, status)
	}
	return r.body
}

// addUser returns a key of a new user.
func (s *server) addUser(name string) string {
	s.withKey(adminToken, 200, "POST", "/api/users", url.Values{"name": {name}})
	return decode[struct{ Key string }](s.tb, s.withKey(adminToken, 200, "POST", "/api/users/"+name+"/keys", url.Values{"label": {"test"}})).Key
}

type shareLink struct{ PageURL, URL, GpkgURL, ReplicationURL string }

func (s *server) awaitVersion(key string, id, version int64) {
	s.tb.Helper()
	testenv.Eventually(s.tb, func() string {
		t := decode[[]task](s.tb, s.withKey(key, 200, "GET", fmt.Sprint("/api/tasks/", id), nil))[0]
		return testenv.Unless(t.Version >= version, "the task is %+v", t)
	})
}

func TestAShareLinkServesClientsAndARestoreSuspendsIt(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "pyosmium-up-to-date")
	databaseURL := dbtest.PostgresURL(t)
	p, settings := plotUpstream(t)
	s := serve(t, newUpstream(t), append(settings, "FRESHET_ADMIN_TOKEN="+adminToken, "FRESHET_LOG_LEVEL=debug")...)
	kept, revoked := s.addUser("olga"), s.addUser("gone")
	s.withKey(kept, 200, "POST", "/api/tasks", url.Values{"name": {"hush"}, "coverage": {"0,0,10,10"}, "private": {"true"}, "updateInterval": {"1"}})
	link := decode[shareLink](t, s.withKey(kept, 200, "POST", "/api/tasks/1/share", nil))
	s.awaitVersion(kept, 1, 1)
	first, updated := download(t, link.URL), outFile(t)
	p.edit()
	s.awaitVersion(kept, 1, 2)
	testenv.Run(t, "pyosmium-up-to-date", "--ignore-osmosis-headers", "--force-update-of-old-planet", "--server", link.ReplicationURL, "-o", updated, first)
	mustHoldTheSame(t, "pyosmium's file", updated, download(t, link.URL))
	if layers := testenv.Run(t, "ogrinfo", "-ro", "/vsicurl/"+link.GpkgURL); !strings.Contains(layers, "points") {
		t.Errorf("GDAL finds %s", layers)
	}
	invitation := s.mustRun("reset-password", "OLGA")
	expectReply(t, 200, "Set your password", "GET", invitation)

	backup := filepath.Join(t.TempDir(), "backup")
	s.mustRun("backup", backup)
	s.withKey(adminToken, 200, "DELETE", "/api/users/gone/keys/2", nil)
	s.stop()
	_, code, _ := strings.Cut(invitation, "code=")
	for _, secret := range []string{kept, revoked, code, auth.SharePath} {
		if strings.Contains(s.log()+string(readFile(t, filepath.Join(backup, "freshet.db"))), secret) {
			t.Errorf("the log or the database has %s", secret)
		}
	}
	s.dataDir = filepath.Join(t.TempDir(), "restored")
	s.env = append(s.env, "FRESHET_DATA_DIR="+s.dataDir)
	if out := s.mustRun("restore", backup); !strings.Contains(out, "2 keys, and 1 share link are suspended") {
		t.Errorf("the restore says %s", out)
	}
	s.env = append(s.env, "FRESHET_DATABASE_URL="+databaseURL)
	s.mustRun("move-to-postgres")
	s.start()
	s.withKey(revoked, 401, "GET", "/api/users/gone", nil)
	expectReply(t, 404, "does not work", "GET", link.URL)
	expectReply(t, 404, "has been used", "GET", invitation)
	expectReply(t, 200, "access_suspended", "GET", s.url+"/api/problems?apikey="+adminToken)
	s.withKey(adminToken, 200, "DELETE", "/api/users/gone/keys/2", nil)
	s.withKey(adminToken, 200, "POST", "/api/reinstate", nil)
	s.withKey(revoked, 401, "GET", "/api/users/gone", nil)
	s.withKey(kept, 200, "GET", "/api/tasks/1", nil)
	s.withKey("", 404, "GET", "/api/tasks/1", nil)
	get(t, link.URL)
	expectReply(t, 200, "reset the password of OLGA", "GET", s.url+"/api/audit?apikey="+adminToken)
}
