package web

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"freshet/core/auth"
	"freshet/core/db/dbtest"
	"freshet/handlers"
)

// addKey returns a key of a new user.
func addKey(tb testing.TB, accounts auth.Accounts, name string, k auth.Key) string {
	tb.Helper()
	k.Label = "test"
	if _, err := accounts.Users.Create(tb.Context(), auth.NewUser(name, auth.RoleUser)); err != nil {
		tb.Fatal(err)
	}
	_, key, err := accounts.Keys.Create(tb.Context(), auth.Caller{}, name, k)
	if err != nil {
		tb.Fatal(err)
	}
	return key
}

func TestVisitorsAndKeysHaveTheirOwnRates(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, local, testToken)
		f.guard.rates = newRates(2, 3)
		key := "Authorization: Bearer " + addKey(t, f.guard.accounts, "olga", auth.Key{Expires: time.Now().Add(time.Hour)})
		for header, allowed := range map[string]int{"From: 203.0.113.1": 2, "From: 203.0.113.2": 2, key: 3} {
			for range allowed {
				f.expect(200, "", "GET /test/public", "", header)
			}
			if reply := f.call("GET /test/public", "", header); reply.Code != 429 || reply.Header().Get("Retry-After") != fmt.Sprint(60/allowed) {
				t.Errorf("%s gets %d %v", header, reply.Code, reply.Header())
			}
			f.expect(200, "", "GET /healthz", "", header)
		}
		f.expect(200, "admin", "GET /test/public?apikey="+testToken, "", "From: 203.0.113.1")
		time.Sleep(40 * time.Second)
		f.guard.rates.changes = newLimiter(1, time.Hour)
		f.expect(200, "user", "POST /test/public", "", key)
		f.expect(429, "changes in an hour", "POST /test/public", "", key)
		time.Sleep(time.Hour)
		f.expect(200, "guest", "GET /test/public", "", key)
		f.expect(401, "this key expired", "GET /test/guarded", "", key)
	})
}

func TestAKeyIsNoAdminOnAnOpenServer(t *testing.T) {
	f := newFixture(t, local, "")
	key := "Authorization: Bearer " + addKey(t, f.guard.accounts, "olga", auth.Key{})
	f.expect(403, "for admins", "GET /test/guarded", "", key)
	if err := f.guard.accounts.Users.Delete(t.Context(), "olga"); err != nil {
		t.Fatal(err)
	}
	f.expect(401, "nor a key that works", "GET /test/guarded", "", key)
}

func TestAPreflightAllowsAKeyAndNoCookie(t *testing.T) {
	asks := []string{"Origin: https://other.example", "Access-Control-Request-Method: DELETE", "Access-Control-Request-Headers: authorization"}
	reply := newFixture(t, local, testToken).call("OPTIONS /api/tasks/1", "", asks...)
	if header := reply.Header(); reply.Code != 204 || header.Get("Access-Control-Allow-Origin") != "*" || header.Get("Access-Control-Allow-Credentials") != "" {
		t.Errorf("it gives %d %v", reply.Code, header)
	}
	newFixture(t, local, "").expect(403, "another site", "OPTIONS /api/tasks/1", "", asks...)
}

// BenchmarkKeyCheck reports what a key adds to a visitor's request, among a thousand keys.
func BenchmarkKeyCheck(b *testing.B) {
	for name, databaseURL := range map[string]func(testing.TB) string{"sqlite": func(testing.TB) string { return "" }, "postgres": dbtest.PostgresURL} {
		b.Run(name, func(b *testing.B) {
			accounts, key := auth.New(dbtest.Open(b, databaseURL(b), b.TempDir())), ""
			for n := range 1000 {
				key = addKey(b, accounts, fmt.Sprint("user ", n), auth.Key{})
			}
			s := New(Options{Features: handlers.Overview{Site: handlers.Site{PublicURL: &url.URL{}}, Accounts: accounts}, Tokens: []string{testToken}, Log: slog.New(slog.DiscardHandler)})
			each := func(target string) time.Duration {
				const requests = 5000
				began := time.Now()
				for range requests {
					s.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(b.Context(), "GET", target, http.NoBody))
				}
				return time.Since(began) / requests
			}
			b.ReportMetric(float64((each("/ping?apikey="+key) - each("/ping")).Microseconds()), "added-µs")
		})
	}
}
