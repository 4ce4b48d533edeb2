package handlers

import (
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"
)

// Route is one line of the table from which the router, the access checks, the
// refusal of unknown fields and the OpenAPI document are all made.
//
// A GET also answers HEAD. It must change nothing, because a link on any site can
// make a signed-in browser send it.
type Route struct {
	Method, Path string
	Access       Access
	Handler      echo.HandlerFunc
	Fields       Known
	Reply        Reply
}

// Changes reports whether the route may change something.
func (r Route) Changes() bool { return r.Method != http.MethodGet && !r.Reply.OnlyReads }

// Reply says what a route sends.
type Reply struct {
	// Live marks a page that a websocket may show. It must be quick to render, and
	// touch no store.
	Live bool

	OnlyReads bool // it changes nothing, although it is no GET
	OwnAudit  bool // the handler writes the audit log itself
	Unlimited bool // no rate limit applies, since it is a probe or part of each page

	// The rest is for OpenAPI, which lists the routes that have a summary.
	Tag, Summary string
	Status       int
	Example      any // a value of the type that is sent as JSON, or a mediaType
}

// ServerHandlers are those that package web supplies, since they need its state.
type ServerHandlers struct {
	SignInPage, SignIn, SignOut, Accept, ChangePassword, Socket echo.HandlerFunc
}

const get, post, patch, del = http.MethodGet, http.MethodPost, http.MethodPatch, http.MethodDelete

// Routes returns everything that the server answers.
func Routes(all Overview, server ServerHandlers) []Route {
	var (
		extracts, ledger = Extracts{all.Site, all.Extracts, all.Accounts.Users}, all.Ledger
		pages, downloads = ExtractPages{all.Site, all.Extracts, all.Accounts.Users}, Downloads{all.Extracts}
		changes, tiles   = Changes{all.Site, all.Extracts}, Tiles{all.Site, all.Extracts}
		docs             = &apiDocs{Site: all.Site}

		none        = Known{}
		plain, live = Reply{}, Reply{Live: true}
	)
	routes := []Route{
		{post, "/api/tasks", Member, extracts.Create, inBody(taskFields...).withArea().require("name", "coverage"), api("Tasks", "Add a task", taskJSON{})},
		{get, "/api/tasks", AnyOrigin, extracts.List, inQuery("id", "name"), api("Tasks", "List the tasks", []taskJSON{})},
		{get, "/api/tasks/:id", AnyOrigin, extracts.Get, none, api("Tasks", "Get a task as an array of one; the id may also be id=2 or name=town", []taskJSON{})},
		{patch, "/api/tasks/:id", Owner, extracts.Change, inBody(taskFields...).withArea().document(taskFields[1:]...), api("Tasks", "Change a task", taskJSON{})},
		{post, "/api/tasks/:id/update", Owner, extracts.Update, none, api("Tasks", "Have a task ask the feed at once", taskJSON{})},
		{del, "/api/tasks/:id", Owner, extracts.Delete, none, api("Tasks", "Delete a task", outcome{})},
		{del, "/api/tasks", Owner, extracts.Delete, inBodyOrQuery("id").require("id"), api("Tasks", "Delete a task", outcome{})},
		{get, "/api/tasks/:id/versions", AnyOrigin, extracts.Versions, inPagedQuery(), api("Tasks", "List a task's versions, newest first", []versionJSON{})},
		{get, "/api/tasks/:id/unassembled", AnyOrigin, extracts.Unassembled, inQuery("theme", "at", "version"), api("Tasks", "List what a task's GIS files lack because it could not be assembled", reportJSON{})},
		{get, "/api/tasks/:id/changes", AnyOrigin, changes.List, inPagedQuery(changeFields...), api("Changes", "List the objects that differ between two versions, as GeoJSON", changesJSON{})},
		{get, "/api/tasks/:id/changes.geojson", AnyOrigin, changes.GeoJSON, inQuery(changeFields...), api("Changes", "Get all of that list as a file", changesJSON{})},
		{get, "/api/tasks/:id/changes.csv", AnyOrigin, changes.CSV, inQuery(changeFields...), api("Changes", "Get all of that list for a spreadsheet", mediaType("text/csv"))},
		{get, "/api/tasks/:id/totals", AnyOrigin, changes.Totals, inQuery(append(spanFields, "step", "theme")...), api("Changes", "Add up the changes by theme and time, oldest first", []periodJSON{})},
		{get, "/api/taskstats", AnyOrigin, extracts.Stats, inPagedQuery("taskID"), api("Tasks", "List the times of builds and updates, newest first", []runJSON{})},
		{get, "/api/areas", AnyOrigin, extracts.Areas, inQuery("id"), api("Tasks", "Get simplified outlines as GeoJSON", collectionJSON{})},
		{get, "/api/regions", AnyOrigin, extracts.Regions, inQuery("q"), api("Tasks", "Search Geofabrik's regions", []regionJSON{})},
		{get, "/api/places", Member, extracts.Places, inQuery("q").require("q"), api("Tasks", "Search for a place by name; not for each keystroke", []placeJSON{})},

		{get, "/data/LICENSE.txt", AnyOrigin, Licence, none, plain},
		{get, "/data/:file", AnyOrigin, downloads.Download, none, plain},
		{get, "/tiles/:id", AnyOrigin, tiles.Describe, none, plain},
		{get, "/tiles/:id/:z/:x/:y", AnyOrigin, tiles.Tile, none, plain},
		{get, "/replication/:id", AnyOrigin, downloads.Feed, none, plain},
		{get, "/replication/:id/*", AnyOrigin, downloads.Feed, none, plain},
		{get, "/replication/:id/changes.osc.gz", AnyOrigin, downloads.Changes, inQuery("from").require("from"), api("Feeds", changesSummary, mediaType(diffType))},

		// A POST takes all of a task's fields, so that one body serves to estimate a task and to add it.
		{post, "/api/estimate", Member, extracts.Estimate, inBodyOrQuery(taskFields...).withArea().document(estimateFields...).require("coverage"), api("Estimates", estimateSummary, estimateJSON{}).onlyReads()},
		{get, "/api/estimate", Member, extracts.Estimate, inQuery(estimateFields...).require("coverage"), api("Estimates", estimateSummary, estimateJSON{})},

		{get, "/tasks", Public, pages.ListPage, none, live},
		{post, "/tasks", Member, pages.SubmitNew, inBody(taskFormFields...).withArea(), plain},
		{get, "/tasks/new", Member, pages.NewPage, none, plain},
		{get, "/tasks/areas.svg", Public, extracts.AreasPicture, none, plain},
		{get, "/tasks/:id", Public, pages.Page, none, live},
		{get, "/tasks/:id/changes", Public, changes.Page, none, live},
		{get, "/tasks/:id/file", Public, pages.FilePage, none, plain},
		{get, "/tasks/:id/edit", Owner, pages.EditPage, none, plain},
		{post, "/tasks/:id/edit", Owner, pages.SubmitEdit, inBody(taskFormFields...).withArea(), plain},
		{post, "/tasks/:id/update", Owner, pages.SubmitUpdate, none, plain},
		{post, "/tasks/:id/pause", Owner, pages.SubmitPause, none, plain},
		{post, "/tasks/:id/resume", Owner, pages.SubmitResume, none, plain},
		{get, "/tasks/:id/delete", Owner, pages.DeletePage, none, plain},
		{post, "/tasks/:id/delete", Owner, pages.SubmitDelete, inQuery("list"), plain},

		{get, "/api/deployments/summary", Admin, ledger.Summary, none, api("Ledger", "Count the ledger", summaryJSON{})},
		{get, "/api/deployments", Admin, ledger.List, inPagedQuery("state", "type", "q", "before"), api("Ledger", "List deployments, newest first", []deploymentJSON{})},
		{get, "/api/deployments/:id", Admin, ledger.Get, none, api("Ledger", "Get a deployment with its history", detailJSON{})},
		{post, "/api/deployments/:id/replay", Admin, ledger.Replay, inBodyOrQuery("seen"), api("Ledger", "Try or publish a deployment again", detailJSON{})},
		{post, "/api/deployments/replay", Admin, ledger.ReplayParked, none, api("Ledger", "Try every parked deployment again", replayedJSON{})},
		{get, "/api/deployments/replay", Admin, ledger.LastReplay, none, api("Ledger", "Say how the last replay ended", replayOutcomeJSON{})},
		{post, "/api/deployments/:id/dismiss", Admin, ledger.Dismiss, dismissalFields, api("Ledger", "Give up on a deployment", detailJSON{})},
		{get, "/api/catalysts", Admin, ledger.Catalysts, none, api("Ledger", "Say how each catalyst is doing", []catalystJSON{})},
		{get, "/api/destinations", Admin, ledger.Destinations, none, api("Ledger", "Say how each destination is doing", []destinationJSON{})},
		{get, "/api/destinations/:name/parked", Admin, ledger.ParkedMessages, inPagedQuery(), api("Ledger", "List a destination's parked messages", []deliveryJSON{})},
		{post, "/api/destinations/:name/retry", Admin, ledger.RetryDestination, none, api("Ledger", "Probe a destination, and replay its parked messages", replayedJSON{})},
		{get, "/api/destinations/:name/retry", Admin, ledger.LastRetry, none, api("Ledger", "Say how a destination's last retry ended", retryOutcomeJSON{})},
		{post, "/api/destinations/:name/dismiss", Admin, ledger.DismissMessages, dismissalFields, api("Ledger", "Give up on the messages that a destination cannot take", dismissedJSON{})},
		{get, "/api/dismissals", Admin, ledger.Dismissals, inPagedQuery(), api("Ledger", "List what was dismissed, newest first", []dismissalJSON{})},

		{get, "/deployments", Admin, ledger.ListPage, none, live},
		{get, "/deployments/:id", Admin, ledger.Page, none, live},
		// The parameter "again" only tells one of the page's buttons from the other.
		{post, "/deployments/:id/replay", Admin, ledger.SubmitReplay, Known{Body: []string{"seen"}, Query: []string{"seen", "again"}}, plain},
		{post, "/deployments/replay", Admin, ledger.SubmitReplayParked, none, plain},
		{post, "/deployments/:id/dismiss", Admin, ledger.SubmitDismiss, dismissalFields, plain},
		{post, "/destinations/:name/dismiss", Admin, ledger.SubmitDismissMessages, dismissalFields, plain},
		{get, "/destinations/:name", Admin, ledger.DestinationPage, none, live},
		{post, "/destinations/:name/retry", Admin, ledger.SubmitRetryDestination, none, plain},

		{get, "/healthz", Public, all.ifReady(alwaysOK("ready")), none, api("Operations", "Say whether this node is ready", outcome{}).unlimited()},
		{get, "/liveness", Public, alwaysOK("alive"), none, api("Operations", "Say that this node is alive", outcome{}).unlimited()},
		// These four answer as the services that Freshet replaces do.
		{get, "/ping", Public, alwaysText("/ping"), none, plain.unlimited()},
		{get, "/health/live", Public, alwaysText("alive"), none, plain.unlimited()},
		{get, "/health/ready", Public, all.ifReady(healthPasses), none, plain.unlimited()},
		{get, "/health/startup", Public, all.ifReady(healthPasses), none, plain.unlimited()},

		{get, "/api/problems", Public, all.Problems, inPagedQuery(), api("Operations", "List what needs attention, the worst first", []problemJSON{})},
		{get, "/problems", Public, all.ProblemsPage, none, live},
		{get, "/metrics", Admin, all.Metrics(), none, plain},
		{get, "/api/nodes", Admin, all.Nodes, none, api("Nodes", "List the nodes, the leader first", []nodeJSON{})},
		{get, "/api/openapi.json", AnyOrigin, docs.send, none, api("Operations", "Get this document", map[string]any{})},
		{get, "/docs", Public, docs.page, none, plain},

		{get, "/", Public, all.Page, none, live},
		{get, "/static/*", Public, Static, none, plain.unlimited()},
		{get, "/ws", SameOrigin, server.Socket, none, plain},
		{get, "/signin", Public, server.SignInPage, none, plain},
		{post, "/signin", SameOrigin, server.SignIn, inBody("name", "password", "token", "next", "draft"), Reply{OwnAudit: true}},
		{post, "/signout", SameOrigin, server.SignOut, none, Reply{OwnAudit: true}},
	}
	routes = slices.Concat(routes, syncRoutes(all), accountRoutes(all, server))
	if all.Demo != nil {
		routes = append(routes, Route{post, "/demo/topic", Admin, ledger.SwitchTopic, inBody("on"), plain})
	}
	docs.routes = routes
	return routes
}

const (
	estimateSummary = "Say what an area would download"
	changesSummary  = "Get a task's diffs after a version as one; the header " + versionHeader + " names the version that it leads to"
)

func api(tag, summary string, example any) Reply {
	return Reply{Tag: tag, Summary: summary, Status: http.StatusOK, Example: example}
}

func (r Reply) created() Reply {
	r.Status = http.StatusCreated
	return r
}

func (r Reply) onlyReads() Reply {
	r.OnlyReads = true
	return r
}

func (r Reply) unlimited() Reply {
	r.Unlimited = true
	return r
}
