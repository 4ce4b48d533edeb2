package handlers_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"freshet/core/db"
	"freshet/core/testenv"
)

const password = "a long passphrase"

// session returns the headers of the browser that a reply has signed in.
func session(reply *httptest.ResponseRecorder) []string {
	cookie, _, _ := strings.Cut(reply.Header().Get("Set-Cookie"), ";")
	return []string{"Authorization", "", "Cookie", cookie}
}

func codeIn(reply *httptest.ResponseRecorder) string {
	return must(url.Parse(decode[object](reply)["invitationURL"].(string))).Query().Get("code")
}

func TestAUserFromInvitationToDeletion(t *testing.T) {
	each(t, func(r *rig) {
		const page = "/users/Jos%C3%A9%20%3Cb%3E"
		code := codeIn(r.expect(200, `"maxTasks":25`, "POST /api/users", "name= José <b> "))
		r.expect(409, "already", "POST /api/users", "name=JOSE\u0301  <B>")
		r.expect(400, "without /", "POST /api/users", "name=a/b")
		r.expect(400, "must be a size", "POST /api/users", "name=a&maxBytes=1,5GB")
		r.expect(200, "José &lt;b&gt;", "GET /invitation?code="+code, "", asGuest...)
		r.expect(400, "from 10 to", "POST /invitation", "password=short&code="+code, asGuest...)
		first := session(r.expect(303, "", "POST /invitation", "password="+password+"&code="+code, asGuest...))
		r.expect(404, "has been used", "POST /invitation", "password=another passphrase&code="+code, asGuest...)
		r.expect(200, "Your password", "GET "+page, "", first...)

		r.expect(401, "name or the password is wrong", "POST /signin", "name=josé <b>&password=wrong passphrase", asGuest...)
		r.expect(401, "name or the password is wrong", "POST /signin", "name="+password+"&password=", asGuest...)
		second := session(r.expect(303, "", "POST /signin", "name=josé <b> &password="+password, asGuest...))
		r.expect(403, "another site", "POST /api/tasks", inert+"coverage=1,1,2,2", append(second, "Origin", "https://other.example")...)
		r.expect(200, `"owner":"José`, "POST /api/tasks", inert+"coverage=1,1,2,2&private=yes", second...)
		r.expect(400, "is not your password", "POST "+page+"/password", "current=wrong&password=another passphrase", second...)
		third := session(r.expect(303, "", "POST "+page+"/password", "current="+password+"&password=another passphrase", second...))
		r.expect(401, "", "GET "+page, "", first...)

		key := decode[object](r.expect(200, "", "POST /api"+page+"/keys", "label=ci&expires=2999-01-01", third...))["key"].(string)
		r.expect(200, `"lastUsed":null`, "GET /api"+page+"/keys", "", third...)
		r.expect(200, `"lastUsed":"20`, "GET /api"+page+"/keys?apikey="+key, "", as("")...)
		r.expect(403, "expire by then", "POST /api"+page+"/keys", "label=for ever", as(key)...)
		r.expect(401, "not the admin token", "POST /signin", "token="+key, asGuest...)
		r.expect(200, "", "DELETE /api"+page+"/keys/1", "", as(key)...)
		r.expect(401, "", "GET /api"+page, "", as(key)...)

		r.expect(200, `"hasPassword":false`, "POST /api"+page+"/invitation", "")
		r.expect(401, "", "GET "+page, "", third...)
		last := r.addKey("José <b>", "")
		r.expect(200, "", "DELETE /api"+page, "")
		r.expect(401, "", "GET /api/estimate", "", as(last)...)
		r.expect(200, `"owner":null,"private":true`, "GET /api/tasks/1", "")

		reply := r.call("GET /api/audit", "")
		var log []string
		for _, e := range slices.Backward(decode[[]object](reply)) {
			log = append(log, strings.ReplaceAll(fmt.Sprintf("%v, %v: %v %v [%v]", e["user"], e["via"], e["action"], e["outcome"], e["details"]), "José <b>", "J"))
		}
		if want := []string{
			`<nil>, admin token: POST /api/users done [name="J"]`,
			`J, invitation: set a password done []`,
			`J, password: sign in done []`,
			`J, password: sign in refused []`,
			`<nil>, password: sign in refused []`,
			`J, password: sign in done []`,
			`J, password: POST /api/tasks done [made task 1 name="town" paused="true" coverage private="yes"]`,
			`J, password: change the password refused []`,
			`J, password: change the password done []`,
			`J, password: sign in done []`,
			`J, password: POST /api/users/J/keys done [made key 1 label="ci" expires="2999-01-01"]`,
			`<nil>, admin token: sign in refused []`,
			`J, key 1: DELETE /api/users/J/keys/1 done []`,
			`<nil>, admin token: POST /api/users/J/invitation done []`,
			`<nil>, admin token: POST /api/users/J/keys done [made key 2 label="test"]`,
			`<nil>, admin token: DELETE /api/users/J done []`,
		}; !slices.Equal(log, want) {
			r.Errorf("the audit log is\n%s", strings.Join(log, "\n"))
		}
		r.expect(200, "José &lt;b&gt;", "GET /audit?q=José+<b>", "")
	})
}

func TestPasswordsCannotBeGuessedQuickly(t *testing.T) {
	onSQLite(t, func(r *rig) {
		r.expect(303, "", "POST /invitation", "password="+password+"&code="+codeIn(r.call("POST /api/users", "name=olga")), asGuest...)
		for n := range 10 {
			r.expect(401, "", "POST /signin", fmt.Sprint("name=Olga&password=", n), asGuest...)
		}
		if reply := r.expect(429, "too many attempts", "POST /signin", "name=olga&password="+password, asGuest...); reply.Header().Get("Retry-After") == "" {
			r.Error("it does not say when to come back")
		}
	})
}

// hook is a receiver of webhooks on loopback.
type hook struct {
	*httptest.Server
	heard chan string
}

func newHook(t *testing.T) hook {
	heard := make(chan string, 100)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) { heard <- string(must(io.ReadAll(request.Body))) }))
	t.Cleanup(server.Close)
	return hook{server, heard}
}

func TestAUsersWebhookReachesInsideOnlyWhileAnAdminAllowsIt(t *testing.T) {
	each(t, func(r *rig) {
		key, receiver := r.addUser("olga", ""), newHook(r.T)
		r.expect(200, "", "POST /api/tasks", "name=town&private=true&coverage=1,1,9,9", as(key)...)
		r.await("GET /api/tasks/1", `"state":"ready"`)
		for _, address := range []string{receiver.URL, strings.Replace(receiver.URL, "127.0.0.1", "LOCALHOST.", 1)} {
			r.expect(403, "only an admin can allow", "POST /api/tasks/1/webhooks", "url="+address, as(key)...)
		}
		r.expect(200, "", "PATCH /api/users/olga", "internalWebhooks=true")
		r.expect(200, "whsec_", "POST /api/tasks/1/webhooks", "url="+receiver.URL+"/hunter2", as(key)...)
		r.await("GET /api/tasks/1/webhooks", `"lastSent":"20`)
		if message := <-receiver.heard; !strings.Contains(message, `"event":"extract.changed"`) {
			r.Errorf("it heard %s", message)
		}

		r.expect(200, "", "PATCH /api/users/olga", "internalWebhooks=false")
		r.publish(2)
		r.await("GET /api/tasks/1/webhooks", "only an admin can allow")
		seen := r.call("GET /api/audit", "").Body.String() + r.call("GET /tasks/1/sharing", "").Body.String() + r.call("GET /api/problems", "").Body.String()
		if len(receiver.heard) > 0 || strings.Contains(seen, "hunter2") || strings.Contains(seen, "webhook/") {
			r.Errorf("%d more messages came, and the server shows %s", len(receiver.heard), seen)
		}
		r.expect(200, "", "DELETE /api/tasks/1/webhooks/1", "", as(key)...)
		testenv.Eventually(r.T, func() string {
			left := must(db.One[int](r.Context(), r.features.Extracts.DB, `SELECT count(*) FROM outbox_deliveries WHERE sent_at IS NULL`))
			return testenv.Unless(left == 0, "%d messages still wait", left)
		})
	})
}
