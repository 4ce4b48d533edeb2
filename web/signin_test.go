package web

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"freshet/handlers"
)

const browser = "Accept: text/html,*/*"

// signInWith returns the Cookie header of a new session.
func (f *fixture) signInWith(token string) string {
	f.t.Helper()
	cookie, err := http.ParseSetCookie(f.call("POST /signin", "token="+url.QueryEscape(token)).Header().Get("Set-Cookie"))
	if err != nil {
		f.t.Fatal(err)
	}
	return "Cookie: " + cookie.Name + "=" + cookie.Value
}

func TestSignInAndOutBehindAProxy(t *testing.T) {
	f := newFixture(t, "https://freshet.example/osm", testToken)
	const origin = "Origin: https://freshet.example"
	f.expect(401, "form: /test/guarded?page=2 ()", "GET /test/guarded?page=2", "", browser)
	f.expect(200, "form: /tasks ()", "GET /signin?next=/tasks", "", browser)
	f.expect(401, "form: /tasks (that is not the admin token)", "POST /signin", "token=wrong&next=/tasks", browser, origin)

	response := f.call("POST /signin", "next=/tasks&token="+url.QueryEscape(testToken+" "), browser, origin)
	cookie, err := http.ParseSetCookie(response.Header().Get("Set-Cookie"))
	if err != nil || response.Code != 303 || response.Header().Get("Location") != "/osm/tasks" {
		t.Fatalf("signing in gave %d %v", response.Code, response.Header())
	}
	if !cookie.HttpOnly || !cookie.Secure || cookie.SameSite != http.SameSiteLaxMode || strings.Contains(cookie.Value, "s3cret") {
		t.Errorf("the cookie is %v", cookie)
	}
	session := "Cookie: " + cookie.Name + "=" + cookie.Value
	f.expect(200, "admin", "POST /test/guarded", "", session, origin)
	f.expect(303, "", "GET /signin", "", session, browser)

	otherBrowser := f.signInWith(testToken)
	response = f.call("POST /signout", "", session, origin)
	cleared, err := http.ParseSetCookie(response.Header().Get("Set-Cookie"))
	if err != nil || cleared.Name != cookie.Name || cleared.MaxAge >= 0 || response.Header().Get("Location") != "/osm/" {
		t.Errorf("signing out gave %v", response.Header())
	}
	f.expect(401, "needs the admin token", "GET /test/guarded", "", session)
	f.expect(200, "admin", "GET /test/guarded", "", otherBrowser)
}

func TestASessionLastsAsLongAsItsToken(t *testing.T) {
	f := newFixture(t, local, "old")
	before := f.signInWith("old")
	f.guard.tokens.valid.Store(&[]string{"new", "old"})
	f.expect(200, "admin", "GET /test/guarded", "", before)
	withOld, withNew := f.signInWith("old"), f.signInWith("new")
	f.guard.tokens.valid.Store(&[]string{"new"})
	for session, status := range map[string]int{before: 401, withOld: 401, withNew: 200} {
		f.expect(status, "", "GET /test/guarded", "", session)
	}
}

func TestSigningInAgainEndsTheEarlierSession(t *testing.T) {
	f := newFixture(t, local, testToken)
	earlier := f.signInWith(testToken)
	f.expect(303, "", "POST /signin", "token="+testToken, earlier)
	f.expect(401, "", "GET /test/guarded", "", earlier)
}

func TestOtherSitesCannotUseTheSession(t *testing.T) {
	f := newFixture(t, local, testToken)
	session := f.signInWith(testToken)
	for _, header := range []string{"Origin: http://localhost:3000", "Origin: null", "Sec-Fetch-Site: same-site", "Sec-Fetch-Site: cross-site"} {
		f.expect(403, "another site", "POST /test/guarded", "", session, header)
		f.expect(403, "another site", "POST /signout", "", session, header)
		f.expect(403, "another site", "POST /signin", "token="+testToken, header)
		f.expect(200, "guest", "POST /test/public", "", session, header)
	}
	f.expect(403, "another site", "GET /test/guarded", "", session, "Origin: http://localhost:3000", "Upgrade: websocket")
	f.expect(200, "admin", "GET /test/guarded", "", session, "Sec-Fetch-Site: cross-site") // a link
}

func TestBadSessions(t *testing.T) {
	f := newFixture(t, local, testToken)
	for _, cookie := range []string{
		"Cookie: " + sessionCookie + "=", "Cookie: " + sessionCookie + "=" + testToken,
		f.signInWith(testToken) + "A",
		newFixture(t, local, testToken).signInWith(testToken),
	} {
		f.expect(401, "needs the admin token", "GET /test/guarded", "", cookie)
	}
}

func FuzzLocalPage(f *testing.F) {
	for _, seed := range []string{"", "/tasks?apikey=x", "//other.example", "https://other.example/", `/\other.example`, "///a", "/../..", "/%2Fa", "/\t/a", "javascript:a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, address string) {
		page := localPage(address)
		u, err := url.Parse(page)
		if err != nil || page[0] != '/' || strings.HasPrefix(page, "//") || strings.ContainsAny(page, "\\\t\r\n") ||
			strings.Contains(u.Path+"/", "/../") || u.Query().Has(handlers.TokenField) {
			t.Errorf("%q gave %q", address, page)
		}
	})
}
