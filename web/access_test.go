package web

import (
	"net"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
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
	const multipart = "--b\r\nContent-Disposition: form-data; name=\"apikey\"\r\n\r\nTOKEN\r\n--b--\r\n"
	f := newFixture(t, local, testToken)
	for _, place := range []struct{ line, body, header string }{
		{"GET /test/guarded", "", "Authorization: Bearer TOKEN"},
		{"GET /test/guarded", "", "Authorization: bearer  TOKEN"},
		{"GET /test/guarded?apikey=TOKEN", "", "Authorization: Basic proxy"},
		{"POST /test/guarded", "a=50%;b&apikey=TOKEN\n", "Content-Type: application/x-www-form-urlencoded"},
		{"DELETE /test/guarded", "id=5&apikey=TOKEN", "Content-Type: application/x-www-form-urlencoded"},
		{"POST /test/guarded", `{"id": 5, "apikey": "TOKEN"}`, "Content-Type: application/json"},
		{"POST /test/guarded", "\ufeff {\"apikey\": \"TOKEN\"}", "Content-Type: application/x-www-form-urlencoded"},
		{"POST /test/guarded", multipart, "Content-Type: multipart/form-data; boundary=b"},
	} {
		right := strings.NewReplacer("TOKEN", testToken).Replace
		f.expect(200, "admin:"+right(place.body), right(place.line), right(place.body), right(place.header))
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

func TestLoadTokens(t *testing.T) {
	path := filepath.Join(t.TempDir(), "admin-token")
	tokens, made, err := LoadTokens(path)
	if info, _ := os.Stat(path); err != nil || !made || len(tokens[0]) < 26 || info.Mode().Perm() != 0o600 {
		t.Fatalf("got %q, %v, %v", tokens, made, err)
	}
	if again, made, err := LoadTokens(path); !slices.Equal(again, tokens) || made || err != nil {
		t.Errorf("the second time gave %q, %v, %v", again, made, err)
	}
	for content, want := range map[string]string{"\ufeff typed \r\n": "typed", "new\r\n\r\nold": "new old", " \n": ""} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, _, err := LoadTokens(path); strings.Join(got, " ") != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q, %v", content, got, err)
		}
	}
}
