package handlers

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/db"
	"freshet/core/extract"
	"freshet/core/fault"
	"freshet/core/osm/change"
	"freshet/views"
)

// RefreshKey is true for a request that renders a live page again. A reply to it that has
// no body leaves the page as it is.
const RefreshKey = "refresh"

// All live pages are rendered in turn, so none may wait long for its list.
const refreshPatience = 10 * time.Millisecond

// Page shows what changed in a task, by default in the last day.
func (h Changes) Page(c echo.Context) error {
	q, err := readChangeQuery(c, h.Service, func(r *extract.ChangesRequest) {
		if r.To == 0 {
			r.Since = time.Now().Add(-periods["day"])
		}
	})
	page := views.ChangesPage{Task: q.task, Span: q.span, Themes: q.themes.Names(), Query: q.pinned().encode()}
	if err == nil {
		err = h.fill(c, q, &page)
	}
	switch known, isKnown := errors.AsType[*fault.Error](err); {
	case errors.Is(err, context.DeadlineExceeded) && c.Get(RefreshKey) == true:
		return c.NoContent(http.StatusOK)
	case isKnown && q.task.ID != 0 && known.Code != fault.Unavailable: // the form stays, to choose again
		page.Problem = known.Error()
		return render(c, Statuses[known.Code], views.Changes(h.site(c), page))
	case err != nil:
		return adviseRetry(c, err)
	}
	return render(c, http.StatusOK, views.Changes(h.site(c), page))
}

func (h Changes) fill(c echo.Context, q changeQuery, page *views.ChangesPage) error {
	ctx, from, to := c.Request().Context(), q.span.From.Number, q.span.To.Number
	waiting := ctx
	if c.Get(RefreshKey) == true {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, refreshPatience)
		defer cancel()
	}
	err := h.use(waiting, q, func(s selection) (err error) {
		page.Totals, page.Matching, page.Step = s.totals, len(s.changes), views.ChartStep(q.span)
		page.Shown, err = pageOf(c, h.Site, "offset", rowsOnPage, func(part db.Page) ([]*change.Change, error) { return partOf(s.changes, part), nil })
		return err
	})
	if err == nil {
		page.Periods, err = h.Service.Totals.Periods(ctx, q.task.ID, from, to, page.Step)
	}
	if err == nil {
		page.MassDeletions, err = h.Service.Files.MassDeletions(ctx, q.task.ID, from, to, views.MassDeletionsShown)
	}
	return err
}
