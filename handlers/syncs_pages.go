package handlers

import (
	"net/http"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"freshet/core/db"
	"freshet/core/filesync"
	"freshet/views"
)

// ListPage shows the syncs, newest first.
func (h Syncs) ListPage(c echo.Context) error {
	list, err := pageOf(c, "offset", func(page db.Page) ([]filesync.Job, error) {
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
	batches, err := pageOf(c, "tasks", func(page db.Page) ([]filesync.Batch, error) { return h.Service.Batches(ctx, j, page) })
	if err != nil {
		return err
	}
	failures, err := pageOf(c, "failures", func(page db.Page) ([]filesync.Failure, error) { return h.Service.Failures(ctx, j, page) })
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Sync(h.site(c), j, batches, failures))
}

// NewPage shows the form for a new sync.
func (h Syncs) NewPage(c echo.Context) error {
	return render(c, http.StatusOK, views.NewSync(h.site(c), h.Service.Stores(), views.Form{}))
}

// SubmitNew takes that form.
func (h Syncs) SubmitNew(c echo.Context) error {
	j, f, err := h.start(c)
	if err != nil {
		return redraw(c, f, err, func(form views.Form) templ.Component { return views.NewSync(h.site(c), h.Service.Stores(), form) })
	}
	return h.redirect(c, "/syncs/%s", j.ID)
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
