package handlers

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"

	"freshet/core/db"
	"freshet/core/filesync"
	"freshet/views"
)

var syncFormFields = slices.Concat(syncSettings, []string{"dryRun", formIDField})

// ListPage shows the saved syncs, and the syncs, newest first.
func (h Syncs) ListPage(c echo.Context) error {
	query, err := queryFields(c, syncQueryFields...)
	if err != nil {
		return err
	}
	q, err := readSyncQuery(query)
	if err != nil {
		return err
	}
	list, err := h.listed(c, q)
	saved, savedErr := h.Service.Saved.List(c.Request().Context())
	if err := cmp.Or(err, savedErr); err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Syncs(h.site(c), saved, list))
}

func (h Syncs) listed(c echo.Context, q filesync.Query) (views.Page[filesync.Job], error) {
	return pageOf(c, h.Site, "offset", rowsOnPage, func(page db.Page) ([]filesync.Job, error) { return h.Service.List(c.Request().Context(), q, page) })
}

// Page shows one sync with its settings, batches, changes and failures.
func (h Syncs) Page(c echo.Context) error {
	ctx := c.Request().Context()
	j, err := h.Service.Get(ctx, c.Param("id"))
	if err != nil {
		return err
	}
	page := views.SyncPage{Job: j}
	var errs [5]error
	page.Request, errs[0] = h.Service.RequestOf(ctx, j)
	page.BatchPage, errs[1] = pageOf(c, h.Site, "tasks", rowsInPanel, func(p db.Page) ([]filesync.Batch, error) { return h.Service.Batches(ctx, j, p) })
	page.Failures, errs[2] = pageOf(c, h.Site, "failures", rowsInPanel, func(p db.Page) ([]filesync.Failure, error) { return h.Service.Failures(ctx, j, p) })
	changes := func(action string) (views.Page[filesync.Change], error) {
		return pageOf(c, h.Site, action, rowsInPanel, func(p db.Page) ([]filesync.Change, error) { return h.Service.Changes(ctx, j, action, p) })
	}
	page.Copies, errs[3] = changes(string(filesync.Copy))
	page.Deletions, errs[4] = changes(string(filesync.Delete))
	if err := cmp.Or(errs[:]...); err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Sync(h.site(c), page))
}

func (h Syncs) form() syncForm {
	return syncForm{h, syncFormFields, views.SyncForm{Title: "New sync", Page: "/syncs/new", Action: "/syncs"}}
}

// NewPage shows the form for a new sync.
func (h Syncs) NewPage(c echo.Context) error { return h.form().show(c, nil) }

// SubmitNew takes that form.
func (h Syncs) SubmitNew(c echo.Context) error {
	return h.form().submit(c, func(ctx context.Context, f fields) (string, error) {
		r, err := readSyncRequest(f)
		if err != nil {
			return "", err
		}
		j, err := h.Service.Start(ctx, r)
		if err == nil {
			noteMade(c, "sync", j.ID)
		}
		return "/syncs/" + j.ID, err
	})
}

// SubmitAgain starts a sync with the settings of an earlier one.
func (h Syncs) SubmitAgain(c echo.Context) error { return h.submit(c, h.again(c)) }

// SubmitCancel aborts a sync.
func (h Syncs) SubmitCancel(c echo.Context) error { return h.submit(c, h.Service.Cancel) }

// SubmitRetry takes up what is left of a sync.
func (h Syncs) SubmitRetry(c echo.Context) error { return h.submit(c, h.Service.Retry) }

func (h Syncs) submit(c echo.Context, action syncAction) error {
	j, err := action(c.Request().Context(), c.Param("id"))
	if err != nil {
		return err
	}
	return h.redirect(c, "/syncs/%s", j.ID)
}
