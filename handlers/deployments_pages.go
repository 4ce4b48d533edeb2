package handlers

import (
	"net/http"
	"strconv"

	"github.com/labstack/echo/v4"

	"freshet/core/db"
	"freshet/views"
)

// ListPage shows the ledger's counts and a page of its rows.
func (h Ledger) ListPage(c echo.Context) (err error) {
	ctx, page := c.Request().Context(), views.LedgerPage{}
	if page.Filter, _, err = ledgerFilter(c); err != nil {
		return err
	}
	rows := &page.Deployments
	if rows.Rows, err = h.Service.List(ctx, page.Filter, db.Page{Limit: rowsOnPage + 1}); err != nil {
		return err
	}
	if len(rows.Rows) > rowsOnPage {
		rows.Rows = rows.Rows[:rowsOnPage]
		rows.Next = withQuery(c, "before", strconv.FormatInt(rows.Rows[rowsOnPage-1].Number, 10))
	}
	if page.Summary, err = h.Service.Summary(ctx); err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Ledger(h.site(c), page))
}

// Page shows one deployment's history.
func (h Ledger) Page(c echo.Context) error {
	d, err := h.Service.Get(c.Request().Context(), c.Param("id"))
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Deployment(h.site(c), d))
}

// SubmitReplay has one deployment tried again.
func (h Ledger) SubmitReplay(c echo.Context) error {
	d, err := h.Service.Replay(c.Request().Context(), c.Param("id"))
	if err != nil {
		return err
	}
	return h.redirect(c, "/deployments/%s", d.ID)
}
