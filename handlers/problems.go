package handlers

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/db"
	"freshet/core/health"
	"freshet/core/outbox"
	"freshet/views"
)

func (h Overview) state(ctx context.Context) (health.State, error) {
	return health.Features{Extracts: h.Extracts, Syncs: h.Syncs, Ledger: h.Ledger.Service, Outbox: h.Ledger.Outbox, Node: h.Jobs.Node, Users: h.Accounts.Users}.Read(ctx)
}

// visible returns as much of the state and its problems as the caller may know.
func (h Overview) visible(c echo.Context) (health.State, []health.Problem, error) {
	state, err := h.state(c.Request().Context())
	if !CallerOf(c).IsAdmin() {
		return health.State{Tasks: state.Tasks}, health.ForVisitor(state.Problems()), err
	}
	return state, state.Problems(), err
}

func listProblems(all []health.Problem) lister[health.Problem] {
	return func(page db.Page) ([]health.Problem, error) {
		return partOf(all, page), nil
	}
}

type problemJSON struct {
	Kind     string          `json:"kind"`
	Severity health.Severity `json:"severity"`
	Subject  *string         `json:"subject"`
	Title    string          `json:"title"`
	Reason   string          `json:"reason"`
	Since    *time.Time      `json:"since"`
	URL      string          `json:"URL"`
}

// Problems sends a page of what needs attention, the worst first.
func (h Overview) Problems(c echo.Context) error {
	query, err := queryFields(c, "limit", "offset")
	if err != nil {
		return err
	}
	_, problems, err := h.visible(c)
	if err != nil {
		return err
	}
	c.Response().Header().Set(echo.HeaderCacheControl, "no-store") // it depends on who asks
	return sendPage(c, h.PublicURL, query, listProblems(problems), func(p health.Problem) problemJSON {
		return problemJSON{p.Kind.Name, p.Kind.Severity, orNull(p.Subject), p.Title, p.Reason, date(p.Since), strings.TrimRight(h.PublicURL.String(), "/") + p.Page}
	})
}

// ProblemsPage lists them all, and for an operator what has been dismissed.
func (h Overview) ProblemsPage(c echo.Context) error {
	state, problems, err := h.visible(c)
	if err != nil {
		return err
	}
	shown, err := pageOf(c, h.Site, "offset", rowsOnPage, listProblems(problems))
	site, dismissals := h.site(c), views.Page[outbox.Dismissal]{}
	if err == nil && site.IsAdmin() {
		dismissals, err = h.Ledger.dismissalsPage(c, "")
	}
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Problems(site, views.Status{State: state, Problems: problems}, shown, dismissals))
}
