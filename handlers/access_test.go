package handlers_test

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"freshet/handlers"
)

// as returns the header of a key. The empty one is a visitor's.
func as(key string) []string { return []string{"Authorization", "Bearer " + key} }

// addUser returns a key of a new user.
func (r *rig) addUser(name, more string) string {
	r.Helper()
	r.expect(200, "", "POST /api/users", "name="+url.QueryEscape(name)+more)
	return r.addKey(name, "")
}

func (r *rig) addKey(name, more string) string {
	r.Helper()
	return decode[object](r.expect(200, "", "POST /api/users/"+url.PathEscape(name)+"/keys", "label=test"+more))["key"].(string)
}

// These say who may call each route, apart from the table. Any other route is for admins.
var (
	forAnyone = regexp.MustCompile(`^GET /($|healthz|liveness|ping|health/|docs|static/|ws|signin|invitation|problems|data/LICENSE|tasks(/areas.svg)?$|` +
		`api/(tasks$|taskstats|areas|regions|problems|openapi))|^POST /(signin|signout|invitation)$`)
	forReaders = regexp.MustCompile(`^GET /(data/|tiles/|replication/|tasks/:id(/changes|/file)?$|api/tasks/:id($|/versions|/unassembled|/changes|/totals))`)
	forUsers   = regexp.MustCompile(`^(GET|POST) /api/estimate|^GET /(api/places|tasks/new)|^POST (/api)?/tasks$`)
	forOwner   = regexp.MustCompile(`^\w+ (/api)?/tasks/:id|^DELETE /api/tasks$`)
	forSelf    = regexp.MustCompile(`^GET (/api)?/users/:name$|/users/:name/(keys|password)`)
)

// refusalFor returns the status that a caller must get from a route, or 0 if they are let in.
func refusalFor(route, caller string, private bool) int {
	method, _, _ := strings.Cut(route, " ")
	isOwners, changes := caller == "owner" || caller == "read-only", method != "GET" && route != "POST /api/estimate"
	hidden := private && !isOwners
	switch {
	case caller == "admin", forAnyone.MatchString(route), forReaders.MatchString(route) && !hidden:
		return 0
	case forReaders.MatchString(route):
		return 404
	case caller == "visitor":
		return 401
	case forOwner.MatchString(route) && hidden:
		return 404
	case caller == "read-only" && changes, caller == "read-only admin" && (changes || forOwner.MatchString(route)):
		return 403
	case caller == "read-only admin", forUsers.MatchString(route), forOwner.MatchString(route) && caller == "owner", forSelf.MatchString(route) && isOwners:
		return 0
	}
	return 403
}

// requestFor fills in a route for a task and its owner. One that changes something gets a field that
// no route takes, so that it ends with 400 just after the access check.
func requestFor(route string, id int, name string) string {
	line := strings.NewReplacer(":id/:z/:x/:y", fmt.Sprint(id, "/0/0/0.mvt"), ":id/*", fmt.Sprint(id, "/state.txt"), ":id", fmt.Sprint(id),
		":file", fmt.Sprintf("%d_%s.osm.pbf", id, name), ":name", "olga", ":webhook", "1", "*", "icon.svg").Replace(route)
	switch {
	case route == "GET /tiles/:id":
		return line + ".json"
	case route == "DELETE /api/tasks":
		return fmt.Sprint(line, "?colour=red&id=", id)
	case !strings.HasPrefix(route, "GET"):
		return line + "?colour=red"
	case strings.HasSuffix(route, "/file"):
		return line + "?format=geojson"
	case strings.HasSuffix(route, ".osc.gz"):
		return line + "?from=1"
	}
	return line
}

func TestEveryRouteLetsInOnlyThoseItIsFor(t *testing.T) {
	each(t, func(r *rig) {
		owner, other := r.addUser("Olga", ""), r.addUser("other", "")
		r.addUser("root", "&role=admin")
		keys := map[string]string{"visitor": "", "other": other, "read-only": r.addKey("olga", "&readOnly=true"), "owner": owner, "admin": token, "read-only admin": r.addKey("root", "&readOnly=true")}
		r.expect(200, "", "POST /api/tasks", "name=open&coverage=1,1,5,5", as(owner)...)
		r.expect(200, "", "POST /api/tasks", "name=hush&private=true&coverage=2.1234,2,6,6", as(owner)...)
		r.await("GET /api/tasks/1", `"state":"ready"`)
		r.await("GET /api/tasks/2", `"state":"ready"`)
		r.expect(200, "", "POST /api/tasks/2/share", "", as(owner)...)

		routes := handlers.Routes(r.features, handlers.ServerHandlers{})
		for _, entry := range routes {
			route := entry.Method + " " + entry.Path
			for caller, key := range keys {
				for id, name := range map[int]string{1: "open", 2: "hush"} {
					reply := r.call(requestFor(route, id, name), "", as(key)...)
					want, body := refusalFor(route, caller, id == 2 && caller != "read-only admin"), reply.Body.String()
					wasRefused := reply.Code == 401 || reply.Code == 403 || strings.Contains(body, "no task with id")
					if want != 0 && reply.Code != want || want == 0 && (wasRefused || reply.Code >= 500) {
						r.Errorf("%s, of the task %s, gives the %s %d %.200s; want the refusal %d", route, name, caller, reply.Code, body, want)
					}
					if want == 404 && strings.Replace(body, "id 2", "id 9", 1) != r.call(requestFor(route, 9, name), "", as(key)...).Body.String() {
						r.Errorf("%s tells the %s that the task exists: %s", route, caller, body)
					}
					if seesIt := caller != "visitor" && caller != "other"; !seesIt && regexp.MustCompile(`hush|2\.1234|"taskID":2|"id":2|/tasks/2"`).MatchString(body) {
						r.Errorf("%s shows the private task to the %s: %.300s", route, caller, body)
					} else if policy := reply.Header().Get("Cache-Control"); seesIt && id == 2 && entry.Path != "/static/*" && policy != "no-store" {
						r.Errorf("%s lets caches keep what the %s got: %q", route, caller, policy)
					}
				}
			}
		}
		if len(routes) < 130 {
			r.Errorf("only %d routes were walked", len(routes))
		}
		for _, line := range []string{"GET /api/tasks/id=2", "GET /api/tasks/name=hush", "GET /api/tasks?id=2", "GET /api/taskstats?taskID=2"} {
			r.expect(200, "[]", line, "", as(other)...)
		}
		for _, line := range []string{"GET /api/areas?id=2", "GET /tasks/areas.svg?id=2", "GET /data/2_x.osm.pbf", "GET /data/2_hush.poly", "GET /data/2_hush-v1.gpkg", "GET /replication/+2/000/000/001.osc.gz"} {
			r.expect(404, "no task with id 2", line, "", as(other)...)
		}
		if policy := r.call("GET /data/1_open-v1.osm.pbf", "", as(other)...).Header().Get("Cache-Control"); !strings.Contains(policy, "immutable") {
			r.Errorf("a public version has %q", policy)
		}
		r.expect(403, "only an admin", "PATCH /api/tasks/1", "store=out", as(owner)...)
		r.expect(403, "only an admin", "POST /api/tasks", "name=a&coverage=1,1,2,2&owner=other", as(owner)...)
		r.expect(400, "private: is empty", "PATCH /api/tasks/2", "private=", as(owner)...)
		r.expect(200, `"owner":null`, "GET /api/tasks/1", "", as("")...)
	})
}

func TestAShareLinkReadsOneTaskUntilItIsReplaced(t *testing.T) {
	each(t, func(r *rig) {
		owner := r.addUser("olga", "")
		r.expect(200, "", "POST /api/tasks", "name=hush&private=true&coverage=1,1,5,5", as(owner)...)
		r.expect(200, "", "POST /api/tasks", "name=second&private=true&paused=true&coverage=1,1,5,5", as(owner)...)
		r.await("GET /api/tasks/1", `"state":"ready"`)
		r.expect(404, "no share link", "GET /api/tasks/1/share", "", as(owner)...)
		share := func() (link object, prefix string) {
			link = decode[object](r.expect(200, "", "POST /api/tasks/1/share", "", as(owner)...))
			return link, strings.TrimSuffix(link["pageURL"].(string), "/tasks/1")
		}
		link, prefix := share()
		for _, name := range []string{"pageURL", "URL", "gpkgURL", "replicationURL", "tilejsonURL"} {
			if reply := r.expect(200, "", "GET "+link[name].(string), "", as("")...); reply.Header().Get("Cache-Control") != "no-store" {
				r.Errorf("%s may be cached", name)
			}
		}
		r.expect(200, prefix+"/tiles/1/{z}", "GET "+prefix+"/tiles/1.json", "", as("")...)
		r.expect(200, prefix+"/data/1_hush-v1.osm.pbf", "GET "+prefix+"/api/tasks/1/versions", "", as("")...)
		r.expect(404, "no task with id 2", "GET "+prefix+"/api/tasks/2", "", as(owner)...)
		r.expect(403, "only reads", "GET "+prefix+"/api/tasks/1/share", "", as("")...)
		r.expect(403, "only reads", "DELETE "+prefix+"/api/tasks/1", "")
		if file := r.call("GET "+link["URL"].(string), "").Body.String(); strings.Contains(file, "/shared/") {
			r.Error("the file gives the link away")
		}

		_, second := share()
		if page := r.expect(404, "does not work", "GET "+prefix+"/tasks/1", "", asGuest...); strings.Contains(page.Body.String(), "data-socket") {
			r.Error("the refusal is a live page")
		}
		r.expect(200, "hush", "GET "+second+"/tasks/1", "")
		r.expect(200, `"owner":null,"private":true`, "PATCH /api/tasks/1", "owner=")
		r.expect(404, "does not work", "GET "+second+"/tasks/1", "")
		r.expect(404, "no task", "GET /api/tasks/1", "", as(owner)...)
	})
}

func TestWhatAnAdminAddedGoesWithTheirRole(t *testing.T) {
	each(t, func(r *rig) {
		owner, admin := r.addUser("olga", ""), r.addUser("root", "&role=admin")
		r.expect(200, "", "POST /api/tasks", inert+"coverage=1,1,2,2&private=true", as(owner)...)
		r.expect(200, "", "PATCH /api/tasks/1", "store=", as(admin)...)
		r.expect(403, "only an admin", "PATCH /api/tasks/1", "store=", as(owner)...)
		r.expect(200, "", "POST /api/tasks/1/webhooks", "url="+newHook(r.T).URL, as(admin)...)
		r.expect(200, "[]", "GET /api/tasks/1/webhooks", "", as(owner)...)
		r.expect(404, "no webhook", "DELETE /api/tasks/1/webhooks/1", "", as(owner)...)
		r.expect(403, "a key that expires", "POST /api/users/root/invitation", "", as(r.addKey("root", "&expires=2999-01-01"))...)
		r.expect(200, "target", "GET /api/tasks/1/webhooks", "")
		r.expect(200, "", "PATCH /api/users/root", "role=User")
		r.expect(200, "[]", "GET /api/tasks/1/webhooks", "")
		r.expect(404, "no task", "GET /api/tasks/1", "", as(admin)...)
	})
}
