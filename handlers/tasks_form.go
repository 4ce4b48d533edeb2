package handlers

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/auth"
	"freshet/core/extract"
	"freshet/core/fault"
	"freshet/core/geocoder"
	"freshet/core/osm/cut"
	"freshet/core/osm/geofabrik"
	"freshet/views"
)

const (
	regionsOffered = 8
	lookupPatience = 15 * time.Second
)

// Beside a task's own fields, the form has a file for the coverage, a search for a region
// or a place, the one that was picked, themes, the button that was pressed, and hidden fields.
//
// The button's intent is search or check. While the user types, the page's script sends
// preview, which never reaches the geocoder.
var taskFormFields = slices.Concat(taskFields, []string{"file", "q", "region", "themes", "intent", formIDField, views.BaselineField, views.SimplifiedField})

var errNotPicked = fault.Field("q", "nothing is saved yet. Pick a match to make it the area, or clear the search")

// NewPage shows the form for a new task.
func (h ExtractPages) NewPage(c echo.Context) error {
	return h.openForm(c, 0, fields{"strategy": new(string(cut.Smart)), "owner": new(CallerOf(c).Name)})
}

// EditPage shows that form filled in for a task.
func (h ExtractPages) EditPage(c echo.Context) error {
	id, settings, err := h.current(c)
	if err != nil {
		return err
	}
	f := formValues(settings)
	f[views.BaselineField], f["name"] = new(baselineOf(f).Encode()), &settings.Name
	f[views.SimplifiedField] = new(simplifiedNote(settings.Coverage, settings.Simplified))
	return h.openForm(c, id, f)
}

// openForm shows the form with its first values, or as it was sent before a sign-in.
func (h ExtractPages) openForm(c echo.Context, id int64, first fields) error {
	f, err := h.draft(c, taskFormFields...)
	if f == nil {
		return h.drawForm(c, id, first, err)
	}
	return h.drawForm(c, id, f, cmp.Or(err, settleCoverage(f, false), mergeThemes(f), errNotSent))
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
		r, err := callersRequest(c, h.Users, f)
		// The name is the form's first field, so its problem is shown first.
		if err := cmp.Or(extract.CheckName(f.text("name")), err); err != nil {
			return extract.Extract{}, err
		}
		restoreSimplified(f, r.Coverage)
		return h.Service.Create(ctx, ownedByCaller(c, r))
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
		r, err := callersRequest(c, h.Users, shown.touched(f))
		if err != nil {
			return extract.Extract{}, err
		}
		restoreSimplified(f, r.Coverage)
		r.Check = shown.checkSeen
		return h.Service.Change(ctx, id, r)
	})
}

// submitForm saves only when no other button of the form was pressed.
func (h ExtractPages) submitForm(c echo.Context, id int64, save func(context.Context, fields) (extract.Extract, error)) error {
	f, err := bodyFields(c, taskFormFields...)
	if f == nil { // the body is damaged
		return err
	}
	fileChosen := slices.ContainsFunc(bodyOf(c).fields, func(sent field) bool { return sent.name == "file" && sent.upload })
	err = cmp.Or(err, settleCoverage(f, fileChosen), mergeThemes(f))
	if f.text("intent") == "" && f.text("q") != "" {
		// Save or Enter was pressed with a name in the search field, which may be the area that is meant.
		c.Set(UnchangedKey, true)
		f["intent"], err = new("search"), cmp.Or(err, errNotPicked)
	}
	if err == nil && !asksForPreview(f) {
		var saved string
		saved, err = h.once(c, f, func(ctx context.Context) (string, error) {
			e, err := save(ctx, f)
			return strconv.FormatInt(e.ID, 10), err
		})
		if err == nil {
			if id == 0 {
				noteMade(c, "task", saved)
			}
			return h.redirect(c, "/tasks/%s", saved)
		}
	}
	return h.drawForm(c, id, f, err)
}

// drawForm shows what was typed, what it would take, and why it was refused if it was.
func (h ExtractPages) drawForm(c echo.Context, id int64, f fields, refusal error) (err error) {
	ctx, cancel := context.WithTimeout(c.Request().Context(), lookupPatience)
	defer cancel()
	form, status := views.TaskForm{ID: id, Stores: h.Service.Stores, HasGeocoder: h.Service.Planner.Geocoder.On()}, http.StatusOK
	if stale, is := errors.AsType[*staleError](refusal); is {
		status, f[views.BaselineField] = http.StatusConflict, new(stale.baseline.Encode())
	} else if f.text("intent") == "" && c.Request().Method == http.MethodPost {
		status = refusedStatus(refusal)
	}
	if form.Users, err = h.userNames(c); err != nil {
		return err
	}
	h.addMatches(ctx, &form, f)
	if form.Form, err = formOf(f, cmp.Or(refusal, h.addEstimate(ctx, &form, f))); err != nil {
		return err
	}
	form.Themes, form.Expressions = splitFilter(strings.Split(f.text("filter"), "\n"))
	return render(c, status, views.EditTask(h.site(c), form))
}

// userNames returns those whom an admin may give a task to.
func (h ExtractPages) userNames(c echo.Context) ([]string, error) {
	if !CallerOf(c).IsAdmin() {
		return nil, nil
	}
	users, err := h.Users.List(c.Request().Context())
	return each(users, func(u auth.User) string { return u.Name }), err
}

// IsPreview reports whether a request is the task form with another button than Save, which changes nothing.
func IsPreview(c echo.Context) bool {
	if c.Path() != "/tasks" && c.Path() != "/tasks/:id/edit" {
		return false
	}
	f, _ := bodyFields(c, taskFormFields...)
	return asksForPreview(f)
}

func asksForPreview(f fields) bool { return f.text("intent")+f.text("region") != "" }

// addEstimate returns what is wrong with the area, if that is the user's to mend.
func (h ExtractPages) addEstimate(ctx context.Context, form *views.TaskForm, f fields) (err error) {
	if f.text("coverage") == "" {
		return nil
	}
	if id, ok := geocoder.ParseRelation(f.text("coverage")); ok && f.text("intent") == "preview" && !h.Service.Planner.Geocoder.HasOutline(ctx, id) {
		form.NoEstimate = "press Check to look up the relation"
		return nil
	}
	form.Estimate, err = estimate(ctx, h.Service, f)
	if ambiguous, is := errors.AsType[*geofabrik.AmbiguousError](err); is && ambiguous.Text == f.text("coverage") {
		form.Choices = ambiguous.Choices
	}
	if err != nil && fault.CodeOf(err) != fault.Invalid {
		form.NoEstimate = fault.Message(err)
		return nil
	}
	return err
}

// addMatches answers the search field: with regions, and with places too if Search was pressed.
func (h ExtractPages) addMatches(ctx context.Context, form *views.TaskForm, f fields) {
	if f.text("q") == "" {
		return
	}
	regions, err := h.Service.Planner.Regions(ctx, f.text("q"))
	if form.Regions = regions[:min(len(regions), regionsOffered)]; err != nil {
		form.NoRegions = fault.Message(err)
	}
	if form.Searched = form.HasGeocoder && f.text("intent") == "search"; form.Searched {
		if form.Places, err = h.Service.Planner.Geocoder.Search(ctx, f.text("q")); err != nil {
			form.NoPlaces = fault.Message(err)
		}
	}
}
