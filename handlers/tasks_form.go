package handlers

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/extract"
	"freshet/core/fault"
	"freshet/views"
)

const (
	regionsOffered = 8
	lookupPatience = 15 * time.Second
)

// Beside a task's own fields, the form has a file for the coverage, a search for
// a region, the button that was pressed, and its hidden fields.
var taskFormFields = slices.Concat(taskFields, []string{"file", "q", "region", "intent", formIDField, views.BaselineField})

// NewPage shows the form for a new task.
func (h Extracts) NewPage(c echo.Context) error {
	return h.drawForm(c, 0, fields{}, nil)
}

// EditPage shows that form filled in for a task.
func (h Extracts) EditPage(c echo.Context) error {
	id, r, err := h.current(c)
	if err != nil {
		return err
	}
	return h.drawForm(c, id, fields{
		"name": r.Name, "coverage": r.Coverage, "expirationDate": r.Expiration, "updateInterval": r.Interval, "strategy": r.Strategy, "store": r.Store,
		"sources": r.Sources, views.BaselineField: new(extract.BaselineOf(r).String()),
	}, nil)
}

func (h Extracts) current(c echo.Context) (id int64, r extract.Request, err error) {
	if id, err = pathID(c); err == nil {
		r, err = h.Service.Request(c.Request().Context(), id)
	}
	return id, r, err
}

// SubmitNew takes the form for a new task.
func (h Extracts) SubmitNew(c echo.Context) error { return h.submitForm(c, 0, h.Service.Create) }

// SubmitEdit takes the form for a task, and saves only the fields that were changed in it.
func (h Extracts) SubmitEdit(c echo.Context) error {
	id, now, err := h.current(c)
	if err != nil {
		return err
	}
	return h.submitForm(c, id, func(ctx context.Context, r extract.Request) (extract.Extract, error) {
		if len(r.Baseline) == 0 {
			r.Baseline = extract.BaselineOf(now)
		}
		return h.Service.Change(ctx, id, r)
	})
}

// submitForm saves only when no other button of the form was pressed.
func (h Extracts) submitForm(c echo.Context, id int64, save func(context.Context, extract.Request) (extract.Extract, error)) error {
	f, err := bodyFields(c, taskFormFields...)
	if chosen := cmp.Or(f.text("region"), f.text("file")); chosen != "" {
		f["coverage"], f["q"] = new(strings.TrimPrefix(chosen, "\ufeff")), nil
	}
	if err == nil && f.text("intent")+f.text("region") == "" && (f.text("q") == "" || f.text("coverage") != "") {
		r := taskRequest(f)
		r.Baseline = extract.ParseBaseline(f.text(views.BaselineField))
		var saved string
		saved, err = h.once(c, f, func(ctx context.Context) (string, error) {
			e, err := save(ctx, r)
			return strconv.FormatInt(e.ID, 10), err
		})
		if err == nil {
			return h.redirect(c, "/tasks/%s", saved)
		}
	}
	return h.drawForm(c, id, f, err)
}

// drawForm shows what was typed, what it would take, and why it was refused if it was.
func (h Extracts) drawForm(c echo.Context, id int64, f fields, refusal error) (err error) {
	ctx, cancel := context.WithTimeout(c.Request().Context(), lookupPatience)
	defer cancel()
	form, status, problem := views.TaskForm{ID: id, Stores: h.Service.StoreNames()}, http.StatusOK, refusal
	if stale, is := errors.AsType[*extract.StaleError](refusal); is {
		status, f[views.BaselineField] = http.StatusConflict, new(stale.Baseline.String())
	} else if refusal != nil {
		status = http.StatusBadRequest
	}
	if f.text("coverage") != "" {
		if form.Estimate, err = h.Service.Estimate(ctx, taskRequest(f)); fault.CodeOf(err) == fault.Invalid {
			problem = cmp.Or(refusal, err)
		} else if err != nil {
			form.NoEstimate = fault.Message(err)
		}
	}
	if f.text("q") != "" {
		if form.Regions, err = h.Service.Regions(ctx, f.text("q")); err != nil {
			form.NoRegions = fault.Message(err)
		}
		form.Regions = form.Regions[:min(len(form.Regions), regionsOffered)]
	}
	if form.Form, err = formOf(f, problem); err != nil {
		return err
	}
	return render(c, status, views.EditTask(h.site(c), form))
}
