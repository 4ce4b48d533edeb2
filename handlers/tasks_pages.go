package handlers

import (
	"context"
	"net/http"
	"net/url"

	"github.com/labstack/echo/v4"

	"freshet/core/auth"
	"freshet/core/db"
	"freshet/core/extract"
	"freshet/core/fault"
	"freshet/views"
)

// ExtractPages draws the pages of extracts, and takes their forms.
type ExtractPages struct {
	Site
	Service *extract.Service
	Users   auth.Users
}

// Page shows one task.
func (h ExtractPages) Page(c echo.Context) (err error) {
	ctx, recent, page := c.Request().Context(), db.Page{Limit: views.TaskHistory}, views.TaskPage{}
	if page.Extract, err = extractInPath(c, h.Service); err != nil {
		return err
	}
	if page.Versions, err = h.Service.Files.Versions(ctx, page.ID, recent); err != nil {
		return err
	}
	if page.Oldest, err = h.Service.Files.OldestMoment(ctx, page.ID); err != nil {
		return err
	}
	if page.Runs, err = h.Service.Runs(ctx, page.ID, recent); err != nil {
		return err
	}
	if page.MassDeletions, err = h.Service.Files.RecentMassDeletions(ctx, page.ID, views.MassDeletionsShown); err != nil {
		return err
	}
	page.GIS = h.Service.GIS.Status(page.ID)
	return render(c, http.StatusOK, views.Task(h.site(c), page))
}

// SubmitUpdate has a task ask the feed at once.
func (h ExtractPages) SubmitUpdate(c echo.Context) error { return h.submit(c, h.Service.Ask) }

// SubmitPause stops a task's updates.
func (h ExtractPages) SubmitPause(c echo.Context) error { return h.setPaused(c, true) }

// SubmitResume lets them go on.
func (h ExtractPages) SubmitResume(c echo.Context) error { return h.setPaused(c, false) }

func (h ExtractPages) setPaused(c echo.Context, paused bool) error {
	return h.submit(c, func(ctx context.Context, id int64) (extract.Extract, error) {
		return h.Service.Change(ctx, id, extract.Request{Paused: &paused})
	})
}

func (h ExtractPages) submit(c echo.Context, action func(context.Context, int64) (extract.Extract, error)) error {
	id, err := pathID(c)
	if err == nil {
		_, err = action(c.Request().Context(), id)
	}
	if err != nil {
		return err
	}
	return h.redirect(c, "/tasks/%d", id)
}

// DeletePage asks whether to delete a task.
func (h ExtractPages) DeletePage(c echo.Context) error {
	e, err := extractInPath(c, h.Service)
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, views.DeleteTask(h.site(c), e))
}

// SubmitDelete takes the answer. A task that is gone, as after the first of two
// clicks, is what the user asked for.
func (h ExtractPages) SubmitDelete(c echo.Context) error {
	id, err := pathID(c)
	if err == nil {
		err = h.Service.Delete(c.Request().Context(), id)
	}
	if err != nil && fault.CodeOf(err) != fault.NotFound {
		return err
	}
	list, _ := url.ParseQuery(c.QueryParam(views.ListParameter)) // what can be read of it will do
	return h.redirect(c, "%s", &url.URL{Path: "/tasks", RawQuery: list.Encode()})
}
