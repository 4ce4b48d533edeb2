package handlers

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/auth"
	"freshet/core/cluster"
	"freshet/core/db"
	"freshet/core/extract"
	"freshet/core/fault"
	"freshet/core/filesync"
	"freshet/core/jobs"
	"freshet/views"
)

// Overview holds every feature, and answers for what spans them. Routes makes the
// other handlers from it.
type Overview struct {
	Site
	Extracts *extract.Service
	Syncs    *filesync.Service
	Ledger   Ledger
	Jobs     *jobs.Runner
	Accounts auth.Accounts
	Ready    func(context.Context) error // fails while the node cannot serve
}

// Users returns the handlers of accounts.
func (h Overview) Users() Users { return Users{h.Site, h.Accounts, h.Extracts} }

// Page shows whether everything is fresh. For a share link, that is its task's page.
func (h Overview) Page(c echo.Context) (err error) {
	if share := CallerOf(c).Share; share.TaskID != 0 {
		return h.redirect(c, "%s/tasks/%d", share.Prefix(), share.TaskID)
	}
	ctx, site, status := c.Request().Context(), h.site(c), views.Status{}
	status.State, status.Problems, err = h.visible(c)
	if err == nil && site.IsAdmin() {
		var errs [2]error
		status.Running, errs[0] = h.Syncs.Active(ctx)
		status.Latest, errs[1] = h.Syncs.List(ctx, filesync.Query{}, db.Page{Limit: views.OverviewRows})
		err = cmp.Or(errs[:]...)
	}
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Overview(site, status))
}

type nodeJSON struct {
	Host      string     `json:"host"`
	Seat      int        `json:"seat"`
	PublicURL string     `json:"publicURL"`
	Joined    *time.Time `json:"joined"`
}

// Nodes sends the processes that share the work, the leader first.
func (h Overview) Nodes(c echo.Context) error {
	return sendEach(c, h.Jobs.Node.Members(), func(n cluster.Member) nodeJSON {
		return nodeJSON{n.Host, n.Dir.Number, n.PublicURL, date(n.Joined)}
	})
}

// ifReady is for readiness only. Liveness checks nothing, since a restart would not
// bring the database back.
func (h Overview) ifReady(answer echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		ctx, cancel := context.WithTimeout(c.Request().Context(), 2*time.Second)
		defer cancel()
		if h.Ready(ctx) != nil {
			return fault.New(fault.Unavailable, "not ready: the database does not answer, or this node has yet to join the others")
		}
		return answer(c)
	}
}

func alwaysOK(message string) echo.HandlerFunc {
	return func(c echo.Context) error { return SendOutcome(c, http.StatusOK, message) }
}

func alwaysText(body string) echo.HandlerFunc {
	return func(c echo.Context) error { return c.String(http.StatusOK, body) }
}

func healthPasses(c echo.Context) error {
	return c.Blob(http.StatusOK, "application/health+json", []byte(`{"details":{},"status":"pass"}`))
}
