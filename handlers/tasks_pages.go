package handlers

import (
	"net/http"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"freshet/core/db"
	"freshet/core/extract"
	"freshet/views"
)

const versionsOnPage = 20

// ListPage shows all tasks.
func (h Extracts) ListPage(c echo.Context) error {
	extracts, err := h.Service.List(c.Request().Context(), extract.Filter{})
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Tasks(h.site(c), extracts))
}

// Page shows one task.
func (h Extracts) Page(c echo.Context) error {
	e, err := h.named(c)
	if err != nil {
		return err
	}
	versions, err := h.Service.Versions(c.Request().Context(), e.ID, db.Page{Limit: versionsOnPage})
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Task(h.site(c), e, versions, e.VersionURL))
}

// NewPage shows the form for a new task.
func (h Extracts) NewPage(c echo.Context) error {
	return render(c, http.StatusOK, views.NewTask(h.site(c), views.Form{}))
}

// SubmitNew takes that form.
func (h Extracts) SubmitNew(c echo.Context) error {
	var e extract.Extract
	f, err := bodyFields(c, taskFields...)
	if err == nil {
		e, err = h.Service.Create(c.Request().Context(), taskRequest(f))
	}
	if err != nil {
		return redraw(c, f, err, func(form views.Form) templ.Component { return views.NewTask(h.site(c), form) })
	}
	return h.redirect(c, "/tasks/%d", e.ID)
}

// SubmitUpdate has a task ask the feed at once.
func (h Extracts) SubmitUpdate(c echo.Context) error {
	id, err := pathID(c)
	if err == nil {
		_, err = h.Service.Ask(c.Request().Context(), id)
	}
	if err != nil {
		return err
	}
	return h.redirect(c, "/tasks/%d", id)
}

// DeletePage asks whether to delete a task.
func (h Extracts) DeletePage(c echo.Context) error {
	e, err := h.named(c)
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, views.DeleteTask(h.site(c), e))
}

// SubmitDelete takes the answer.
func (h Extracts) SubmitDelete(c echo.Context) error {
	id, err := pathID(c)
	if err == nil {
		err = h.Service.Delete(c.Request().Context(), id)
	}
	if err != nil {
		return err
	}
	return h.redirect(c, "/tasks")
}
