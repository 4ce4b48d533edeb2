package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"freshet/core/db/dbtest"
	"freshet/core/demo/standin"
	"freshet/core/testenv"
)

func (s *server) awaitStatusWith(token string, want int) {
	s.tb.Helper()
	testenv.Eventually(s.tb, func() string {
		r, err := send(s.tb.Context(), http.MethodGet, s.url+"/api/syncs?apikey="+token, nil)
		return testenv.Unless(err == nil && r.status == want, "want %d, got %d %v", want, r.status, err)
	})
}

func TestTheTokenIsRotatedWhileServing(t *testing.T) {
	t.Parallel()
	s := serve(t, newUpstream(t), "FRESHET_PUBLIC_URL=https://maps.example")
	s.mustRun("health")
	first := strings.TrimSpace(string(readFile(t, filepath.Join(s.dataDir, "admin-token"))))
	second := s.mustRun("rotate-token", "--keep-old")
	s.awaitStatusWith(second, 200)
	s.awaitStatusWith(first, 200)
	third := s.mustRun("rotate-token")
	s.awaitStatusWith(third, 200)
	s.awaitStatusWith(second, 401)
	s.awaitStatusWith(first, 401)
	s.stop()
	if out, err := s.execute("health"); err == nil {
		t.Errorf("a stopped server is healthy: %s", out)
	}
}

// behindNginx returns the URL of an nginx that has nothing but proxy_pass.
func behindNginx(t *testing.T, s *server) string {
	t.Helper()
	program := testenv.Program(t, "nginx")
	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	check(t, free.Close())
	config := tempFile(t, "nginx.conf", fmt.Appendf(nil, `daemon off; master_process off; pid pid; events {}
		http {
			access_log off;
			client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
			server { listen %s; location / { proxy_pass %s; } }
		}`, free.Addr(), s.url))
	nginx := exec.CommandContext(t.Context(), program, "-p", filepath.Dir(config), "-c", config, "-e", "stderr")
	nginx.Stderr = t.Output()
	check(t, nginx.Start())
	t.Cleanup(func() { _ = nginx.Wait() }) // the test's end kills it
	address := "http://" + free.Addr().String()
	testenv.Eventually(t, func() string {
		_, err := send(t.Context(), http.MethodGet, address+"/healthz", nil)
		return testenv.Unless(err == nil, "nginx does not answer: %v", err)
	})
	return address
}

func expectReply(t *testing.T, status int, text, method, address string) {
	t.Helper()
	r, err := send(t.Context(), method, address, nil)
	if check(t, err); r.status != status || !strings.Contains(string(r.body), text) {
		t.Errorf("%s %s gave %d %.300s, want %d with %q", method, address, r.status, r.body, status, text)
	}
}

func TestADefaultServerIsNotOpenBehindNginx(t *testing.T) {
	t.Parallel()
	s := serve(t, newUpstream(t))
	proxy := behindNginx(t, s)
	expectReply(t, 403, "set public-url", "POST", proxy+"/api/tasks")
	expectReply(t, 403, "set public-url", "GET", proxy+"/api/stores")
	expectReply(t, 200, "[]", "GET", proxy+"/api/tasks")
	expectReply(t, 200, "Sign in", "GET", proxy+"/")
	expectReply(t, 200, "inbox", "GET", s.url+"/api/stores")
}

func TestWrongTokensBehindNginxLockOutNobody(t *testing.T) {
	t.Parallel()
	syncs := behindNginx(t, serve(t, newUpstream(t), "FRESHET_ADMIN_TOKEN=open-sesame")) + "/api/syncs?apikey="
	for n := range 20 {
		expectReply(t, 401, "not the admin token", "GET", fmt.Sprint(syncs, n))
	}
	expectReply(t, 429, "wrong tokens", "GET", syncs+"another")
	expectReply(t, 200, "[]", "GET", syncs+"open-sesame")
}

// Every outside server refuses, so that each secret has an error to turn up in.
func TestNoSecretReachesALogOrAPage(t *testing.T) {
	t.Parallel()
	const secret = "hunter2"
	refuser := hostHandler(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	withSecrets := strings.Replace(refuser, "//", "//user:"+secret+"@", 1)
	database, err := url.Parse(dbtest.PostgresURL(t))
	check(t, err)
	if _, has := database.User.Password(); !has {
		database.User = url.UserPassword(database.User.Username(), secret)
	}
	l := newLedger(t, 1)
	l.run("FRESHET_LOG_LEVEL=debug", "FRESHET_ADMIN_TOKEN="+secret, "AWS_SECRET_ACCESS_KEY="+secret, "FRESHET_DATABASE_URL="+database.String(),
		"FRESHET_OSM_INDEX_URL="+withSecrets+"/index?key="+secret, "FRESHET_OSM_REPLICATION_URL="+withSecrets+"/minute", "FRESHET_SNS_ENDPOINT="+refuser,
		"FRESHET_STORES=inbox="+bucketURL(refuser, "models"), "FRESHET_JOB_MANAGER_URL="+withSecrets,
		`FRESHET_DESTINATIONS={hook = {webhook = "`+withSecrets+"/"+secret+"?key="+secret+`", secret = "`+secret+`"}}`)
	l.catalyst.Deploy(standin.NewEntity(1, "scene", 1, 10))
	var seen strings.Builder
	see := func(method, path string, form url.Values) string {
		r, err := send(t.Context(), method, l.url+path+"?apikey="+secret, form)
		check(t, err)
		seen.Write(r.body)
		return string(r.body)
	}
	see("POST", "/api/tasks", url.Values{"name": {"a"}, "coverage": {"1,1,2,2"}})
	see("POST", "/api/syncs", url.Values{"path": {"m"}})
	for path, trouble := range map[string]string{"/tasks/1": "403", "/syncs": "Failed</span>", "/destinations/hook": "paused", "/destinations/event": "paused"} {
		testenv.Eventually(t, func() string {
			return testenv.Unless(strings.Contains(see("GET", path, nil), trouble), "%s shows no trouble", path)
		})
	}
	for _, path := range []string{"/", "/deployments", "/syncs/new", "/metrics", "/api/tasks", "/api/syncs", "/api/stores", "/api/destinations", "/api/regions", "/nowhere"} {
		see("GET", path, nil)
	}
	if before, after, found := strings.Cut(seen.String()+l.log(), secret); found {
		t.Errorf("the secret is in %q", before[max(0, len(before)-200):]+secret+after[:min(len(after), 50)])
	}
}
