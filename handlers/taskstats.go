package handlers

import (
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/db"
	"freshet/core/extract"
)

type runJSON struct {
	Timestamp *time.Time `json:"timestamp"`
	TaskID    int64      `json:"taskID"`
	Timing    int64      `json:"timing"`
}

// Stats sends a page of the times that builds and updates took, newest first.
func (h Extracts) Stats(c echo.Context) error {
	query, err := queryFields(c, "taskID", "limit", "offset")
	if err != nil {
		return err
	}
	id, err := query.id("taskID")
	if err != nil {
		return err
	}
	return sendPage(c, h.PublicURL, query, func(page db.Page) ([]extract.Run, error) {
		return h.Service.Runs(c.Request().Context(), id, page)
	}, func(run extract.Run) runJSON {
		return runJSON{date(run.Ended), run.ExtractID, run.Took.Milliseconds()}
	})
}
