package handlers

import (
	"cmp"
	"context"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/filesync"
	"freshet/views"
)

var syncFormFields = slices.Concat(syncFields, []string{formIDField})

// ListPage shows the syncs, newest first.
func (h Syncs) ListPage(c echo.Context) error {
	list, err := pageOf(c, h.Site, "offset", rowsOnPage, func(page db.Page) ([]filesync.Job, error) {
		return h.Service.List(c.Request().Context(), c.QueryParam("status"), page)
	})
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Syncs(h.site(c), list))
}

// Page shows one sync with its batches and failures.
func (h Syncs) Page(c echo.Context) error {
	ctx := c.Request().Context()
	j, err := h.Service.Get(ctx, c.Param("id"))
	if err != nil {
		return err
	}
	batches, err := pageOf(c, h.Site, "tasks", rowsInPanel, func(page db.Page) ([]filesync.Batch, error) { return h.Service.Batches(ctx, j, page) })
	if err != nil {
		return err
	}
	failures, err := pageOf(c, h.Site, "failures", rowsInPanel, func(page db.Page) ([]filesync.Failure, error) { return h.Service.Failures(ctx, j, page) })
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Sync(h.site(c), j, batches, failures))
}

// NewPage shows the form for a new sync, at the folder that the query names.
func (h Syncs) NewPage(c echo.Context) error {
	if f, err := h.draft(c, syncFormFields...); f != nil || err != nil {
		return h.renderForm(c, http.StatusOK, f, cmp.Or(err, errNotSent))
	}
	query, err := queryFields(c, "source", "path")
	if err != nil {
		return err
	}
	return h.renderForm(c, http.StatusOK, query, nil)
}

// SubmitNew takes that form.
func (h Syncs) SubmitNew(c echo.Context) error {
	f, err := bodyFields(c, syncFormFields...)
	var id string
	if err == nil {
		id, err = h.once(c, f, func(ctx context.Context) (string, error) {
			j, err := h.start(ctx, f)
			return j.ID, err
		})
	}
	if err != nil {
		return h.renderForm(c, http.StatusBadRequest, f, err)
	}
	noteMade(c, "sync", id)
	return h.redirect(c, "/syncs/%s", id)
}

func (h Syncs) renderForm(c echo.Context, status int, f fields, refusal error) (err error) {
	form := views.SyncForm{Stores: h.Service.Stores(), Folder: strings.Trim(path.Clean("/"+f.text("path")), "/")}
	if form.Form, err = formOf(f, refusal); err != nil {
		return err
	}
	for _, s := range form.Stores {
		if s.Source {
			form.Values["source"] = cmp.Or(strings.ToLower(f.text("source")), s.Name)
		}
		if s.Destination {
			form.Values["destination"] = cmp.Or(strings.ToLower(f.text("destination")), s.Name)
		}
	}
	ctx, cancel := context.WithTimeout(c.Request().Context(), lookupPatience)
	defer cancel()
	if form.Children, form.More, err = h.Service.Browse(ctx, form.Values["source"], cmp.Or(form.Folder, ".")); err != nil {
		form.BrowseError = fault.Message(err)
	}
	return render(c, status, views.NewSync(h.site(c), form))
}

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
