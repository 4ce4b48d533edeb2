package handlers

import (
	"fmt"

	"github.com/labstack/echo/v4"

	"freshet/core/submission"
	"freshet/views"
)

const formIDField = views.FormIDField

// once runs act for only the first of the requests that a double click sends. A form
// that was changed in between, or sent with another button, is another submission.
func (s Site) once(c echo.Context, f fields, act submission.Action) (string, error) {
	if f.text(formIDField) == "" {
		return act(c.Request().Context())
	}
	return s.Submissions.Once(c.Request().Context(), fmt.Sprintf("%s %q", c.Request().URL.Path, f.texts()), act)
}
