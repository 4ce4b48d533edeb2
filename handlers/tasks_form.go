package handlers

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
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
func (h ExtractPages) NewPage(c echo.Context) error {
	return h.drawForm(c, 0, fields{}, nil)
}

// EditPage shows that form filled in for a task.
func (h ExtractPages) EditPage(c echo.Context) error {
	id, settings, err := h.current(c)
	if err != nil {
		return err
	}
	f := formValues(settings)
	f[views.BaselineField], f["name"] = new(baselineOf(f).Encode()), &settings.Name
	return h.drawForm(c, id, f, nil)
}

func (h ExtractPages) current(c echo.Context) (id int64, settings extract.Settings, err error) {
	if id, err = pathID(c); err == nil {
		settings, err = h.Service.Settings(c.Request().Context(), id)
	}
	return id, settings, err
}

// SubmitNew takes the form for a new task.
func (h ExtractPages) SubmitNew(c echo.Context) error {
	return h.submitForm(c, 0, func(ctx context.Context, f fields) (extract.Extract, error) {
		r, err := taskRequest(f)
		if err != nil {
			return extract.Extract{}, err
		}
		return h.Service.Create(ctx, r)
	})
}

// SubmitEdit takes the form for a task, and saves only the fields that were changed in it.
func (h ExtractPages) SubmitEdit(c echo.Context) error {
	id, now, err := h.current(c)
	if err != nil {
		return err
	}
	return h.submitForm(c, id, func(ctx context.Context, f fields) (extract.Extract, error) {
		var shown baseline
		if shown.Values, _ = url.ParseQuery(f.text(views.BaselineField)); len(shown.Values) == 0 { // a field that it lacks counts as never seen
			shown = baselineOf(formValues(now))
		}
		r, err := taskRequest(shown.touched(f))
		if err != nil {
			return extract.Extract{}, err
		}
		r.Check = shown.checkSeen
		return h.Service.Change(ctx, id, r)
	})
}

// submitForm saves only when no other button of the form was pressed.
func (h ExtractPages) submitForm(c echo.Context, id int64, save func(context.Context, fields) (extract.Extract, error)) error {
	f, err := bodyFields(c, taskFormFields...)
	if chosen := cmp.Or(f.text("region"), f.text("file")); chosen != "" {
		f["coverage"], f["q"] = &chosen, nil
	}
	if err == nil && f.text("intent")+f.text("region") == "" && (f.text("q") == "" || f.text("coverage") != "") {
		var saved string
		saved, err = h.once(c, f, func(ctx context.Context) (string, error) {
			e, err := save(ctx, f)
			return strconv.FormatInt(e.ID, 10), err
		})
		if err == nil {
			return h.redirect(c, "/tasks/%s", saved)
		}
	}
	return h.drawForm(c, id, f, err)
}

// drawForm shows what was typed, what it would take, and why it was refused if it was.
func (h ExtractPages) drawForm(c echo.Context, id int64, f fields, refusal error) (err error) {
	ctx, cancel := context.WithTimeout(c.Request().Context(), lookupPatience)
	defer cancel()
	form, status, problem := views.TaskForm{ID: id, Stores: h.Service.Stores}, http.StatusOK, refusal
	if stale, is := errors.AsType[*staleError](refusal); is {
		status, f[views.BaselineField] = http.StatusConflict, new(stale.baseline.Encode())
	} else if refusal != nil {
		status = http.StatusBadRequest
	}
	if f.text("coverage") != "" {
		if form.Estimate, err = estimate(ctx, h.Service, f); fault.CodeOf(err) == fault.Invalid {
			problem = cmp.Or(refusal, err)
		} else if err != nil {
			form.NoEstimate = fault.Message(err)
		}
	}
	if f.text("q") != "" {
		if form.Regions, err = h.Service.Planner.Regions(ctx, f.text("q")); err != nil {
			form.NoRegions = fault.Message(err)
		}
		form.Regions = form.Regions[:min(len(form.Regions), regionsOffered)]
	}
	if form.Form, err = formOf(f, problem); err != nil {
		return err
	}
	return render(c, status, views.EditTask(h.site(c), form))
}

// formValues returns the fields of the Edit form as they stand for a task.
func formValues(s extract.Settings) fields {
	var expires, interval string
	if !s.Expires.IsZero() {
		expires = strings.TrimSuffix(s.Expires.Format(time.RFC3339Nano), "T00:00:00Z")
	}
	if s.Interval > 0 {
		interval = strconv.FormatInt(int64(s.Interval.Seconds()), 10)
	}
	return fields{
		"coverage": &s.Coverage, "expirationDate": &expires, "updateInterval": &interval, "strategy": new(string(s.Strategy)), "store": &s.Store,
		"sources": new(strings.Join(s.NamedSources.IDs(), ", ")),
	}
}

// baseline holds a digest of each field as a form showed it. With it, a change leaves
// alone what the user did not touch, and never replaces a value that they did not see.
type baseline struct{ url.Values }

func baselineOf(shown fields) baseline {
	b := baseline{url.Values{}}
	for name := range shown {
		b.Set(name, digest(shown.text(name)))
	}
	return b
}

func digest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

// touched returns the fields that are not as the form showed them.
func (b baseline) touched(typed fields) fields {
	typed = maps.Clone(typed)
	maps.DeleteFunc(typed, func(name string, _ *string) bool { return b.Get(name) == digest(typed.text(name)) })
	return typed
}

// staleError refuses to replace a value that was set after the form was opened.
type staleError struct {
	error
	baseline baseline // with which the same request does replace it
}

func (e *staleError) Unwrap() error { return e.error }

// checkSeen fails unless the form showed a field as it was just before the change.
func (b baseline) checkSeen(name string, before extract.Settings) error {
	values := formValues(before)
	if values[name] == nil || b.Get(name) == digest(values.text(name)) {
		return nil
	}
	seen := baseline{maps.Clone(b.Values)}
	seen.Set(name, digest(values.text(name)))
	return &staleError{fault.Field(name, "someone changed this to %.60q after you opened the form. Nothing was saved; save again to replace their value", values.text(name)), seen}
}
