package handlers

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"freshet/core/extract"
	"freshet/core/fault"
)

var taskFields = []string{"name", "coverage", "expirationDate", "updateInterval", "strategy", "paused", "store", "sources"}

func taskRequest(f fields) extract.Request {
	return extract.Request{
		Name: f["name"], Coverage: f["coverage"], Expiration: f["expirationDate"],
		Interval: f["updateInterval"], Strategy: f["strategy"], Paused: f["paused"], Store: f["store"], Sources: f["sources"],
	}
}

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
	e, err := h.named(c)
	if err != nil {
		return err
	}
	task, err := h.withCoverage(c, e)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, []taskJSON{task})
}

// named returns the task whose id is in the path.
func (h Extracts) named(c echo.Context) (extract.Extract, error) {
	id, err := pathID(c)
	if err != nil {
		return extract.Extract{}, err
	}
	return h.Service.Get(c.Request().Context(), id)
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
		return extract.Listing{Service: h.Service, Filter: filter}.Each(c.Request().Context(), func(e extract.Extract, coverage string) error {
			return add(newTaskJSON(e, coverage))
		})
	})
}

// Create adds a task.
func (h Extracts) Create(c echo.Context) error {
	f, err := bodyFields(c, taskFields...)
	if err != nil {
		return err
	}
	e, err := h.Service.Create(c.Request().Context(), taskRequest(f))
	if err != nil {
		return err
	}
	return h.sendTask(c, e)
}

// Change sets those of a task's fields that the body has.
func (h Extracts) Change(c echo.Context) error {
	id, err := pathID(c)
	if err != nil {
		return err
	}
	f, err := bodyFields(c, taskFields...)
	if err != nil {
		return err
	}
	e, err := h.Service.Change(c.Request().Context(), id, taskRequest(f))
	if err != nil {
		return err
	}
	if delete(f, "name"); len(f) == 0 {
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
	id, err := idToDelete(c)
	if err != nil {
		return err
	}
	if err := h.Service.Delete(c.Request().Context(), id); err != nil {
		return err
	}
	return c.JSON(http.StatusOK, outcome{http.StatusOK, fmt.Sprintf("deleted task %d", id)})
}

func idToDelete(c echo.Context) (int64, error) {
	if c.Param("id") != "" {
		return pathID(c)
	}
	f, err := bodyOrQueryFields(c, "id")
	if err != nil {
		return 0, err
	}
	return parseID("id", f.text("id"))
}

func (h Extracts) sendTask(c echo.Context, e extract.Extract) error {
	task, err := h.withCoverage(c, e)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, task)
}

func (h Extracts) withCoverage(c echo.Context, e extract.Extract) (taskJSON, error) {
	coverages, err := h.Service.Coverages(c.Request().Context(), extract.Filter{ID: e.ID})
	if err == nil && len(coverages) == 0 {
		err = fault.New(fault.NotFound, "task %d has just been deleted", e.ID)
	}
	return newTaskJSON(e, coverages[e.ID]), err
}
