package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

func TestATeamFromInvitationToShareLinkInABrowser(t *testing.T) {
	_, settings := plotUpstream(t)
	s := serve(t, newUpstream(t), append(settings, "FRESHET_ADMIN_TOKEN="+adminToken)...)
	b := browse(t, s)
	b.expect("status of 40[14]")
	secret := func() string {
		b.awaitText("#secret pre", ".")
		return evaluate[string](b, selected("#secret pre")+".innerText")
	}
	b.open("/users")
	b.fill("[name=token]", adminToken+"\r")
	b.awaitText("h1", "Users")
	b.fill("[name=name]", "Relief team\r")
	invitation := secret()
	b.inspect("user-for-admin")
	b.open("/users")
	b.inspect("users")

	b.open(strings.TrimPrefix(invitation, s.url))
	b.inspect("invitation")
	b.fill("[name=password]", "a long passphrase\r")
	b.awaitText("h1", "Relief team")
	b.fill("[name=label]", "a script\r")
	key := secret()
	b.inspect("user")
	b.open("/tasks/new")
	b.fill("[name=name]", "camp")
	b.fill("[name=private]", "O")
	b.fill("[name=coverage]", "1,1,6,6")
	b.press("Add task")
	b.awaitText("h1", `camp\s*private`)
	b.awaitText("#stats", "version 1")
	b.press("Sharing")
	b.press("Make a link")
	b.awaitText("#share-link", "for a colleague")
	b.expect("status of 40[134]")
	b.fill("[name=url]", "http://localhost/hook\r")
	link := decode[shareLink](t, s.withKey(key, 200, "GET", "/api/tasks/1/share", nil))
	b.awaitText("[role=alert]", "only an admin can allow")
	b.inspect("sharing")

	// A page of another origin has the key's rights, and never the cookie's.
	b.expect("status of 40[14]|CORS|ERR_FAILED")
	b.do(chromedp.Navigate(hostHandler(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))))
	fetched := func(options string) string {
		return evaluate[string](b, fmt.Sprintf(`fetch(%q, %s).then(r => String(r.status), () => 'blocked')`, s.url+"/api/tasks/1", options))
	}
	if got := []string{
		fetched(`{method: 'PATCH', headers: {Authorization: 'Bearer ` + key + `', 'Content-Type': 'application/json'}, body: '{"updateInterval": 90}'}`),
		fetched(`{}`), fetched(`{credentials: 'include'}`), fetched(`{method: 'DELETE', credentials: 'include'}`),
	}; !slices.Equal(got, []string{"200", "404", "blocked", "blocked"}) {
		t.Errorf("another site gets %q", got)
	}

	b.open("/")
	b.press("Sign out")
	b.awaitText("h1", "Welcome")
	b.open(strings.TrimPrefix(link.PageURL, s.url))
	b.await(`performance.getEntriesByType('resource').some(r => r.name.endsWith('.mvt') && r.responseStatus === 200)`)
	b.awaitText("#connection", "^Live")
	b.inspect("shared")
	b.expect("status of 404|Unimplemented type") // the map's library takes the refusal of a late tile for a tile
	s.withKey(key, 200, "POST", "/api/tasks/1/share", nil)
	b.awaitText("main", "does not work")
	b.open("/audit?apikey=" + adminToken)
	b.awaitText(".timeline", "Relief team by key 1[^]*POST /api/tasks/1/share")
	b.inspect("audit")
}
