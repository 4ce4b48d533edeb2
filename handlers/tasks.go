package handlers

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/db"
	"freshet/core/extract"
	"freshet/core/fault"
)

// List sends the tasks that match the query's id and name.
func (h Extracts) List(c echo.Context) error { return h.sendMatching(c, c.QueryString()) }

// Get sends an array of one task, or of those that match a last path segment
// such as "name=test1".
func (h Extracts) Get(c echo.Context) error {
	if segment := unescape(c.Param("id")); strings.Contains(segment, "=") {
		if filter, _ := formFields(segment, "id", "name"); filter.text("id")+filter.text("name") == "" {
			return fault.Field("id", "must be a number, id=NUMBER or name=NAME, not %.40q", segment)
		}
		return h.sendMatching(c, segment)
	}
	e, err := extractInPath(c, h.Service)
	if err != nil {
		return err
	}
	task, err := h.withCoverage(c, e)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, []taskJSON{task})
}

// extractInPath returns the task whose id is in the path.
func extractInPath(c echo.Context, service *extract.Service) (extract.Extract, error) {
	id, err := pathID(c)
	if err != nil {
		return extract.Extract{}, err
	}
	return service.Get(c.Request().Context(), id)
}

// dataInPath is extractInPath for a reply that is the same for all who may have it.
func dataInPath(c echo.Context, service *extract.Service) (extract.Extract, error) {
	e, err := extractInPath(c, service)
	if err == nil {
		allowCaching(c, e)
	}
	return e, err
}

func (h Extracts) sendMatching(c echo.Context, query string) error {
	f, err := formFields(query, "id", "name")
	if err != nil {
		return err
	}
	// Postgres refuses some bytes. Quoting spares it those and changes no valid name.
	quoted := strconv.Quote(f.text("name"))
	filter := extract.Filter{Name: quoted[1 : len(quoted)-1]}
	if filter.ID, err = f.id("id"); err != nil {
		return err
	}
	return streamArray(c, "", "", func(add func(any) error) error {
		return h.Service.Each(c.Request().Context(), filter, func(e extract.Extract, coverage string) error { return add(newTaskJSON(e, coverage, CallerOf(c))) })
	})
}

// bodyRequest parses the body of a new or changed task.
func (h Extracts) bodyRequest(c echo.Context) (extract.Request, fields, error) {
	f, err := bodyFields(c, taskFields...)
	if err != nil {
		return extract.Request{}, nil, err
	}
	r, err := callersRequest(c, h.Users, f)
	return r, f, err
}

// Create adds a task.
func (h Extracts) Create(c echo.Context) error {
	r, _, err := h.bodyRequest(c)
	if err != nil {
		return err
	}
	e, err := h.Service.Create(c.Request().Context(), ownedByCaller(c, r))
	if err != nil {
		return err
	}
	noteMade(c, "task", e.ID)
	return h.sendTask(c, e)
}

// Change sets those of a task's fields that the body has.
func (h Extracts) Change(c echo.Context) error {
	id, err := pathID(c)
	if err != nil {
		return err
	}
	r, f, err := h.bodyRequest(c)
	if err != nil {
		return err
	}
	e, err := h.Service.Change(c.Request().Context(), id, r)
	if err != nil {
		return err
	}
	delete(f, "name")
	if len(f) == 0 {
		return fault.New(fault.Invalid, "there is nothing to change; send any of %s", strings.Join(taskFields[1:], ", "))
	}
	return h.sendTask(c, e)
}

// Update has a task ask the feed at once.
func (h Extracts) Update(c echo.Context) error {
	id, err := pathID(c)
	if err != nil {
		return err
	}
	e, err := h.Service.Ask(c.Request().Context(), id)
	if err != nil {
		return err
	}
	return h.sendTask(c, e)
}

// Delete removes the task whose id is in the path, or else the body or query.
func (h Extracts) Delete(c echo.Context) error {
	id, err := TaskID(c)
	if err != nil {
		return err
	}
	if err := h.Service.Delete(c.Request().Context(), id); err != nil {
		return err
	}
	return c.JSON(http.StatusOK, outcome{http.StatusOK, fmt.Sprintf("deleted task %d", id)})
}

func (h Extracts) sendTask(c echo.Context, e extract.Extract) error {
	task, err := h.withCoverage(c, e)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, task)
}

func (h Extracts) withCoverage(c echo.Context, e extract.Extract) (taskJSON, error) {
	coverage, err := h.Service.Coverage(c.Request().Context(), e.ID)
	return newTaskJSON(e, coverage, CallerOf(c)), err
}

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
