package web

import (
	"net"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"freshet/handlers"
)

func TestNeedsToken(t *testing.T) {
	for _, test := range []struct {
		listening, public string
		want              bool
	}{
		{"127.0.0.1:1", "127.0.0.1:1", false},
		{"[::1]:1", "localhost", false},
		{"127.0.0.1:1", "freshet.example", true},
		{"127.0.0.1:1", "localhost.example", true},
		{"0.0.0.0:1", "localhost:1", true},
		{"[::]:1", "localhost:1", true},
		{"192.0.2.1:1", "localhost:1", true},
	} {
		address := net.TCPAddrFromAddrPort(netip.MustParseAddrPort(test.listening))
		if NeedsToken(address, &url.URL{Host: test.public}) != test.want {
			t.Errorf("wrong for %+v", test)
		}
	}
}

func TestOpenServerIsForThisMachineOnly(t *testing.T) {
	f := newFixture(t, "http://127.0.0.1:1234", "")
	for header, status := range map[string]int{
		"Host: 127.0.0.1:1234":            200,
		"Host: [::1]:1234":                200,
		"Host: LOCALHOST":                 200,
		"Origin: http://localhost:1234":   200,
		"Origin: http://127.0.0.1:1234":   200,
		"Sec-Fetch-Site: same-origin":     200,
		"Sec-Fetch-Site: none":            200,
		"Authorization: Bearer left-over": 200,
		"Host: other.example:1234":        403,
		"Host: 127.0.0.1.other.example":   403,
		"Host: 0.0.0.0:1234":              403,
		"Origin: http://other.example":    403,
		"Origin: http://localhost:3000":   403,
		"Origin: null":                    403,
		"Sec-Fetch-Site: cross-site":      403,
		"Sec-Fetch-Site: same-site":       403,
	} {
		for _, line := range []string{"GET /test/public", "GET /test/guarded", "POST /test/guarded"} {
			f.expect(status, "", line, "", header)
		}
	}
}

func TestAProxiedRequestIsNotLocal(t *testing.T) {
	f := newFixture(t, local, "")
	for _, mark := range []string{
		"Version: HTTP/1.0", "Forwarded: for=127.0.0.1", "X-Forwarded-For: 127.0.0.1", "x-forwarded-proto: https", "X-Forwarded-Host: ", "X-Real-IP: ::1", "Via: 1.1 proxy",
	} {
		for _, line := range []string{"GET /test/guarded", "POST /test/guarded", "GET /signin", "POST /signin"} {
			f.expect(403, "set public-url", line, "", mark)
			f.expect(403, "set public-url", line, "", mark, "Origin: https://maps.example")
		}
		f.expect(200, "guest", "GET /test/public", "", mark)
	}
}

func TestAnotherSiteReadsTheReplyOnlyIfItSendsAToken(t *testing.T) {
	const origin = "Origin: http://other.example"
	f, open := newFixture(t, local, testToken), newFixture(t, local, "")
	for _, test := range []struct {
		reply  *httptest.ResponseRecorder
		status int
		want   string
	}{
		{f.call("POST /test/guarded", "apikey="+testToken, origin), 200, "*"},
		{f.call("POST /test/guarded?colour=red", "apikey="+testToken, origin), 400, "*"},
		{f.call("POST /test/guarded?apikey=wrong", "", origin), 401, "*"},
		{f.call("POST /test/guarded", "", origin, f.signInWith(testToken)), 403, ""},
		{open.call("POST /test/guarded", "apikey=any", origin), 403, ""},
	} {
		if header := test.reply.Header(); test.reply.Code != test.status || header.Get("Access-Control-Allow-Origin") != test.want || header.Get("Access-Control-Allow-Credentials") != "" {
			t.Errorf("want %d for %q, got %d %v", test.status, test.want, test.reply.Code, header)
		}
	}
}

func TestTokenIsFoundInEveryPlace(t *testing.T) {
	const multipart = "--b\r\nContent-Disposition: form-data; name=\"apikey\"\r\n\r\nTOKEN\r\n--b\r\nContent-Disposition: form-data; name=text\r\n\r\nkept\r\n--b--\r\n"
	f := newFixture(t, local, testToken)
	for _, place := range []struct{ line, body, header string }{
		{"GET /test/guarded", "", "Authorization: Bearer TOKEN"},
		{"GET /test/guarded", "", "Authorization: bearer  TOKEN"},
		{"GET /test/guarded?apikey=TOKEN", "", "Authorization: Basic proxy"},
		{"POST /test/guarded", "a=50%;b&text=kept&apikey=TOKEN\n", "Content-Type: application/x-www-form-urlencoded"},
		{"DELETE /test/guarded", "text=kept&apikey=TOKEN", "Content-Type: application/x-www-form-urlencoded"},
		{"POST /test/guarded", `{"id": 5, "text": "kept", "apikey": "TOKEN"}`, "Content-Type: application/json"},
		{"POST /test/guarded", "\ufeff {\"apikey\": \"TOKEN\", \"text\": \"kept\"}", "Content-Type: application/x-www-form-urlencoded"},
		{"POST /test/guarded", multipart, "Content-Type: multipart/form-data; boundary=b"},
	} {
		right := strings.NewReplacer("TOKEN", testToken).Replace
		want := "admin:"
		if place.body != "" {
			want += "kept"
		}
		f.expect(200, want, right(place.line), right(place.body), right(place.header))
		wrong := strings.NewReplacer("TOKEN", testToken+"x").Replace
		f.expect(401, "not the admin token", wrong(place.line), wrong(place.body), wrong(place.header))
	}
	f.expect(200, "admin", "GET /test/guarded?apikey="+url.QueryEscape(testToken), "")
	f.expect(401, "needs the admin token", "POST /test/guarded?apikey=", `{"apikey": true}`, "Authorization: Bearer ")
	if got := f.call("GET /test/guarded", "").Header().Get("WWW-Authenticate"); got != "Bearer" {
		t.Errorf("the challenge is %q", got)
	}
}

func TestWithATokenAnyHostOrOriginMayCall(t *testing.T) {
	f := newFixture(t, local, testToken)
	f.expect(200, "guest", "GET /test/public?apikey=wrong", "", "Host: other.example", "Sec-Fetch-Site: cross-site")
	f.expect(200, "admin", "POST /test/guarded", "", "Authorization: Bearer "+testToken, "Origin: http://other.example")
}

func TestARouteWithNoRuleIsRefused(t *testing.T) {
	for _, token := range []string{"", testToken} {
		for _, method := range []string{"GET", "POST"} {
			newFixture(t, local, token).expect(403, "no access rule", method+" /test/unruled", "", "Authorization: Bearer "+token)
		}
	}
	for _, route := range handlers.Routes(handlers.Overview{Site: handlers.Site{Demo: &handlers.Demo{}}}, handlers.ServerHandlers{}) {
		if route.Access == 0 {
			t.Errorf("%s %s has no access rule", route.Method, route.Path)
		}
	}
}

func TestTheTokenInADamagedBodyGetsTheRealCause(t *testing.T) {
	f, many := newFixture(t, local, testToken), strings.Repeat("&path=a", 201)
	f.expect(413, "200 fields", "POST /api/syncs", "apikey="+testToken+many)
	f.expect(413, "200 fields", "POST /api/syncs", many+"&apikey="+testToken)
	cut := "--b\r\nContent-Disposition: form-data; name=apikey\r\n\r\n" + testToken + "\r\n--b\r\nContent-Disposition: form-data; name=path\r\n\r\nhalf"
	f.expect(400, "not a whole multipart form", "POST /api/syncs", cut, "Content-Type: multipart/form-data; boundary=b")
}

func TestTextIsDecodedAsItEnters(t *testing.T) {
	const utf16 = "\xff\xfeh\x00\xe9\x00"
	f := newFixture(t, local, "")
	for _, body := range []string{
		"\ufefftext=hé", "text=%EF%BB%BFhé", "text=" + url.QueryEscape(utf16), `{"text":"\ufeffhé"}`, "\xff\xfet\x00e\x00x\x00t\x00=\x00" + utf16[2:],
	} {
		f.expect(200, "local:hé", "POST /test/public", body)
	}
	upload := "--b\r\nContent-Disposition: form-data; name=text; filename=a.txt\r\n\r\n" + utf16 + "\r\n--b--\r\n"
	f.expect(200, "local:hé", "POST /test/public", upload, "Content-Type: multipart/form-data; boundary=b")
}
