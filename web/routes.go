package web

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"freshet/handlers"
)

// routes is the table of everything that the server answers.
func (s *Server) routes() {
	s.healthRoutes()
	s.public(http.MethodGet, "/signin", s.showSignIn)
	s.public(http.MethodPost, "/signin", s.signIn)
	s.public(http.MethodPost, "/signout", s.signOut)
	s.public(http.MethodGet, "/static/*", handlers.Static)
	s.public(http.MethodGet, "/ws", s.socket)

	site := handlers.Site{PublicURL: s.opts.PublicURL, Version: s.opts.Version, Tiles: s.opts.Tiles, Demo: s.opts.Demo}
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
	s.guarded(http.MethodPost, "/api/tasks", h.Create)
	s.guarded(http.MethodDelete, "/api/tasks", h.Delete)
	s.shared("/api/tasks/:id", h.Get)
	s.guarded(http.MethodPatch, "/api/tasks/:id", h.Change)
	s.guarded(http.MethodDelete, "/api/tasks/:id", h.Delete)
	s.guarded(http.MethodPost, "/api/tasks/:id/update", h.Update)
	s.shared("/api/tasks/:id/versions", h.Versions)
	s.shared("/api/taskstats", h.Stats)
	s.shared("/api/areas", h.Areas)
	s.shared("/api/regions", h.Regions)
	s.guarded(http.MethodGet, "/api/estimate", h.Estimate)
	s.guarded(http.MethodPost, "/api/estimate", h.Estimate)

	s.shared("/data/LICENSE.txt", handlers.Licence)
	s.shared("/data/:file", h.Download)
	s.shared("/replication/:id", h.Feed)
	s.shared("/replication/:id/*", h.Feed)

	s.public(http.MethodGet, s.live("/tasks"), h.ListPage)
	s.guarded(http.MethodPost, "/tasks", h.SubmitNew)
	s.guarded(http.MethodGet, "/tasks/new", h.NewPage)
	s.public(http.MethodGet, s.live("/tasks/:id"), h.Page)
	s.public(http.MethodGet, "/tasks/areas.svg", h.AreasPicture)
	s.guarded(http.MethodGet, "/tasks/:id/edit", h.EditPage)
	s.guarded(http.MethodPost, "/tasks/:id/edit", h.SubmitEdit)
	s.guarded(http.MethodPost, "/tasks/:id/update", h.SubmitUpdate)
	s.guarded(http.MethodPost, "/tasks/:id/pause", h.SubmitPause)
	s.guarded(http.MethodPost, "/tasks/:id/resume", h.SubmitResume)
	s.guarded(http.MethodGet, "/tasks/:id/delete", h.DeletePage)
	s.guarded(http.MethodPost, "/tasks/:id/delete", h.SubmitDelete)
}

func (s *Server) syncRoutes(h handlers.Syncs) {
	s.guarded(http.MethodGet, "/api/syncs", h.List)
	s.guarded(http.MethodPost, "/api/syncs", h.Create)
	s.guarded(http.MethodGet, "/api/syncs/:id", h.Get)
	s.guarded(http.MethodGet, "/api/syncs/:id/tasks", h.Tasks)
	s.guarded(http.MethodGet, "/api/syncs/:id/failures", h.Failures)
	s.guarded(http.MethodGet, "/api/syncs/:id/failures.csv", h.FailuresCSV)
	s.guarded(http.MethodPost, "/api/syncs/:id/cancel", h.Cancel)
	s.guarded(http.MethodPost, "/api/syncs/:id/retry", h.Retry)
	s.guarded(http.MethodGet, "/api/stores", h.Stores)
	s.guarded(http.MethodGet, "/api/stores/:name", h.Browse)

	s.trigger(http.MethodPost, "/ingestion", h.Ingest)
	s.trigger(http.MethodPost, "/jobOperations/ingestion", h.Ingest)
	s.trigger(http.MethodPost, "/jobOperations/delete", h.DeleteModel)
	s.trigger(http.MethodGet, "/jobStatus/:id", h.JobStatus)

	s.guarded(http.MethodGet, s.live("/syncs"), h.ListPage)
	s.guarded(http.MethodPost, "/syncs", h.SubmitNew)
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
	s.guarded(http.MethodPost, "/api/deployments/:id/replay", h.Replay)
	s.guarded(http.MethodGet, "/api/catalysts", h.Catalysts)
	s.guarded(http.MethodGet, "/api/destinations", h.Destinations)
	s.guarded(http.MethodGet, "/api/destinations/:name/parked", h.ParkedMessages)
	s.guarded(http.MethodPost, "/api/destinations/:name/retry", h.RetryDestination)

	s.guarded(http.MethodGet, s.live("/deployments"), h.ListPage)
	s.guarded(http.MethodGet, s.live("/deployments/:id"), h.Page)
	s.guarded(http.MethodPost, "/deployments/:id/replay", h.SubmitReplay)
	s.guarded(http.MethodPost, "/deployments/replay", h.SubmitReplayParked)
	s.guarded(http.MethodGet, s.live("/destinations/:name"), h.DestinationPage)
	s.guarded(http.MethodPost, "/destinations/:name/retry", h.SubmitRetryDestination)
	if h.Demo != nil {
		s.guarded(http.MethodPost, "/demo/topic", h.SwitchTopic)
	}
}

// trigger adds a route of Store Trigger's. Opened to its callers, who send no
// token, it is still shut to the pages of other sites.
func (s *Server) trigger(method, path string, handler echo.HandlerFunc) {
	if !s.opts.OpenTrigger {
		s.guarded(method, path, handler)
		return
	}
	s.public(method, path, func(c echo.Context) error {
		if s.fromOtherOrigin(c.Request()) {
			return errOtherOrigin
		}
		return handler(c)
	})
}

// public adds a route that needs no token.
func (s *Server) public(method, path string, handler echo.HandlerFunc) {
	methods := []string{method}
	if method == http.MethodGet {
		methods = append(methods, http.MethodHead)
	}
	s.echo.Match(methods, path, handler, s.readBody, s.identify)
}

// shared adds a public GET whose reply the pages of other sites may read.
func (s *Server) shared(path string, handler echo.HandlerFunc) {
	s.public(http.MethodGet, path, func(c echo.Context) error {
		header := c.Response().Header()
		header.Set(echo.HeaderAccessControlAllowOrigin, "*")
		header.Set(echo.HeaderAccessControlExposeHeaders, "*")
		if s.isOpen() {
			// An open server refuses those pages, so no cache may answer them in its place.
			header.Set(echo.HeaderVary, echo.HeaderOrigin)
		}
		return handler(c)
	})
}

// guarded adds a route that needs the token, if the server has one. A GET must
// change nothing, because a link on any site can make a signed-in browser send it.
func (s *Server) guarded(method, path string, handler echo.HandlerFunc) {
	s.public(method, path, s.requireAdmin(handler))
}
