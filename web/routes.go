package web

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"freshet/handlers"
)

// routes is the table of everything that the server answers. A route that is not a
// GET refuses every field but those that its line names.
func (s *Server) routes() {
	s.healthRoutes()
	s.public(http.MethodGet, "/signin", s.showSignIn)
	s.public(http.MethodPost, "/signin", s.signIn, handlers.SignInFields)
	s.public(http.MethodPost, "/signout", s.signOut)
	s.public(http.MethodGet, "/static/*", handlers.Static)
	s.public(http.MethodGet, "/ws", s.socket)

	site := handlers.Site{PublicURL: s.opts.PublicURL, Version: s.opts.Version, Tiles: s.opts.Tiles, Demo: s.opts.Demo, Submissions: s.opts.Submissions}
	ledger := handlers.Ledger{Site: site, Service: s.opts.Ledger, Outbox: s.opts.Outbox}
	if s.opts.Extracts != nil {
		s.extractRoutes(handlers.Extracts{Site: site, Service: s.opts.Extracts})
	}
	if s.opts.Syncs != nil {
		s.syncRoutes(handlers.Syncs{Site: site, Service: s.opts.Syncs})
	}
	if s.opts.Ledger != nil {
		s.ledgerRoutes(ledger)
	}
	if s.opts.Extracts != nil && s.opts.Syncs != nil && s.opts.Ledger != nil {
		all := handlers.Overview{Site: site, Extracts: s.opts.Extracts, Syncs: s.opts.Syncs, Ledger: ledger, Jobs: s.opts.Jobs}
		s.public(http.MethodGet, s.live("/"), all.Page)
		s.guarded(http.MethodGet, "/api/nodes", all.Nodes)
		s.guarded(http.MethodGet, "/metrics", all.Metrics())
	}
	s.shared("/api/openapi.json", site.OpenAPI)
	s.public(http.MethodGet, "/docs", site.OpenAPIPage)
}

func (s *Server) extractRoutes(h handlers.Extracts) {
	s.shared("/api/tasks", h.List)
	s.guarded(http.MethodPost, "/api/tasks", h.Create, handlers.TaskFields)
	s.guarded(http.MethodDelete, "/api/tasks", h.Delete, handlers.TaskIDField)
	s.shared("/api/tasks/:id", h.Get)
	s.guarded(http.MethodPatch, "/api/tasks/:id", h.Change, handlers.TaskFields)
	s.guarded(http.MethodDelete, "/api/tasks/:id", h.Delete)
	s.guarded(http.MethodPost, "/api/tasks/:id/update", h.Update)
	s.shared("/api/tasks/:id/versions", h.Versions)
	s.shared("/api/taskstats", h.Stats)
	s.shared("/api/areas", h.Areas)
	s.shared("/api/regions", h.Regions)
	s.guarded(http.MethodGet, "/api/estimate", h.Estimate)
	s.guarded(http.MethodPost, "/api/estimate", h.Estimate, handlers.EstimateFields)

	s.shared("/data/LICENSE.txt", handlers.Licence)
	s.shared("/data/:file", h.Download)
	s.shared("/replication/:id", h.Feed)
	s.shared("/replication/:id/changes.osc.gz", h.Changes)
	s.shared("/replication/:id/*", h.Feed)

	s.public(http.MethodGet, s.live("/tasks"), h.ListPage)
	s.guarded(http.MethodPost, "/tasks", h.SubmitNew, handlers.TaskFormFields)
	s.guarded(http.MethodGet, "/tasks/new", h.NewPage)
	s.public(http.MethodGet, s.live("/tasks/:id"), h.Page)
	s.public(http.MethodGet, "/tasks/areas.svg", h.AreasPicture)
	s.guarded(http.MethodGet, "/tasks/:id/edit", h.EditPage)
	s.guarded(http.MethodPost, "/tasks/:id/edit", h.SubmitEdit, handlers.TaskFormFields)
	s.guarded(http.MethodPost, "/tasks/:id/update", h.SubmitUpdate)
	s.guarded(http.MethodPost, "/tasks/:id/pause", h.SubmitPause)
	s.guarded(http.MethodPost, "/tasks/:id/resume", h.SubmitResume)
	s.guarded(http.MethodGet, "/tasks/:id/delete", h.DeletePage)
	s.guarded(http.MethodPost, "/tasks/:id/delete", h.SubmitDelete)
}

func (s *Server) syncRoutes(h handlers.Syncs) {
	s.guarded(http.MethodGet, "/api/syncs", h.List)
	s.guarded(http.MethodPost, "/api/syncs", h.Create, handlers.SyncFields)
	s.guarded(http.MethodGet, "/api/syncs/:id", h.Get)
	s.guarded(http.MethodGet, "/api/syncs/:id/tasks", h.Tasks)
	s.guarded(http.MethodGet, "/api/syncs/:id/failures", h.Failures)
	s.guarded(http.MethodGet, "/api/syncs/:id/failures.csv", h.FailuresCSV)
	s.guarded(http.MethodPost, "/api/syncs/:id/cancel", h.Cancel)
	s.guarded(http.MethodPost, "/api/syncs/:id/retry", h.Retry)
	s.guarded(http.MethodGet, "/api/stores", h.Stores)
	s.guarded(http.MethodGet, "/api/stores/:name", h.Browse)

	s.trigger(http.MethodPost, "/ingestion", h.Ingest, handlers.IngestionFields)
	s.trigger(http.MethodPost, "/jobOperations/ingestion", h.Ingest, handlers.IngestionFields)
	s.trigger(http.MethodPost, "/jobOperations/delete", h.DeleteModel, handlers.DeletionFields)
	s.trigger(http.MethodGet, "/jobStatus/:id", h.JobStatus)

	s.guarded(http.MethodGet, s.live("/syncs"), h.ListPage)
	s.guarded(http.MethodPost, "/syncs", h.SubmitNew, handlers.SyncFormFields)
	s.guarded(http.MethodGet, "/syncs/new", h.NewPage)
	s.guarded(http.MethodGet, s.live("/syncs/:id"), h.Page)
	s.guarded(http.MethodPost, "/syncs/:id/cancel", h.SubmitCancel)
	s.guarded(http.MethodPost, "/syncs/:id/retry", h.SubmitRetry)
}

func (s *Server) ledgerRoutes(h handlers.Ledger) {
	s.guarded(http.MethodGet, "/api/deployments", h.List)
	s.guarded(http.MethodGet, "/api/deployments/summary", h.Summary)
	s.guarded(http.MethodPost, "/api/deployments/replay", h.ReplayParked)
	s.guarded(http.MethodGet, "/api/deployments/:id", h.Get)
	s.guarded(http.MethodPost, "/api/deployments/:id/replay", h.Replay, handlers.ReplayFields)
	s.guarded(http.MethodGet, "/api/catalysts", h.Catalysts)
	s.guarded(http.MethodGet, "/api/destinations", h.Destinations)
	s.guarded(http.MethodGet, "/api/destinations/:name/parked", h.ParkedMessages)
	s.guarded(http.MethodPost, "/api/destinations/:name/retry", h.RetryDestination)

	s.guarded(http.MethodGet, s.live("/deployments"), h.ListPage)
	s.guarded(http.MethodGet, s.live("/deployments/:id"), h.Page)
	s.guarded(http.MethodPost, "/deployments/:id/replay", h.SubmitReplay, handlers.ReplayFormFields)
	s.guarded(http.MethodPost, "/deployments/replay", h.SubmitReplayParked)
	s.guarded(http.MethodGet, s.live("/destinations/:name"), h.DestinationPage)
	s.guarded(http.MethodPost, "/destinations/:name/retry", h.SubmitRetryDestination)
	if h.Demo != nil {
		s.guarded(http.MethodPost, "/demo/topic", h.SwitchTopic, handlers.TopicFields)
	}
}

// trigger adds a route of Store Trigger's. Opened to its callers, who send no
// token, it is still shut to the pages of other sites.
func (s *Server) trigger(method, path string, handler echo.HandlerFunc, fields ...handlers.Known) {
	guard := s.requireAdmin
	if s.opts.OpenTrigger {
		guard = s.requireOwnOrigin
	}
	s.add(method, path, handler, fields, guard)
}

// public adds a route that needs no token.
func (s *Server) public(method, path string, handler echo.HandlerFunc, fields ...handlers.Known) {
	s.add(method, path, handler, fields)
}

// shared adds a public GET whose reply the pages of other sites may read.
func (s *Server) shared(path string, handler echo.HandlerFunc) {
	s.public(http.MethodGet, path, func(c echo.Context) error {
		header := c.Response().Header()
		allowAnyOrigin(header)
		if s.isOpen() {
			// An open server refuses those pages, so no cache may answer them in its place.
			header.Set(echo.HeaderVary, echo.HeaderOrigin)
		}
		return handler(c)
	})
}

// guarded adds a route that needs the token, if the server has one. A GET must
// change nothing, because a link on any site can make a signed-in browser send it.
func (s *Server) guarded(method, path string, handler echo.HandlerFunc, fields ...handlers.Known) {
	s.add(method, path, handler, fields, s.requireAdmin)
}

// add takes at most one set of fields.
func (s *Server) add(method, path string, handler echo.HandlerFunc, fields []handlers.Known, guards ...echo.MiddlewareFunc) {
	methods := []string{method}
	switch {
	case method == http.MethodGet:
		methods = append(methods, http.MethodHead)
	case len(fields) == 0:
		handler = handlers.Known{}.Only(handler)
	default:
		handler = fields[0].Only(handler)
	}
	s.echo.Match(methods, path, handler, append([]echo.MiddlewareFunc{s.readBody, s.identify}, guards...)...)
}
