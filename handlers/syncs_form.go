package handlers

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"freshet/core/fault"
	"freshet/core/filesync"
	"freshet/views"
)

// syncForm is the form for a sync, or for a saved one. Its folders are buttons that send
// the form to its own page, so that nothing that was typed is lost on the way.
type syncForm struct {
	syncs  Syncs
	fields []string
	view   views.SyncForm
}

// show fills the form from a draft, from the sync that the query names as like, from the
// rest of the query, or else from the stored fields.
func (s syncForm) show(c echo.Context, stored fields) error {
	if f, err := s.syncs.draft(c, s.fields...); f != nil || err != nil {
		return s.render(c, http.StatusOK, f, cmp.Or(err, errNotSent))
	}
	f, err := queryFields(c, slices.Concat(s.fields, []string{views.OpenField, "like"})...)
	switch {
	case err != nil:
	case f["like"] != nil:
		f, err = s.like(c.Request().Context(), f.text("like"))
	case f[views.OpenField] != nil:
		f["path"] = f[views.OpenField]
	case len(f) == 0 && stored != nil:
		f = stored
	}
	if err != nil {
		return err
	}
	return s.render(c, http.StatusOK, f, nil)
}

func (s syncForm) like(ctx context.Context, id string) (fields, error) {
	j, err := s.syncs.Service.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	r, err := s.syncs.Service.RequestOf(ctx, j)
	return fieldsOfSaved(filesync.Saved{Request: r}), err
}

// submit goes on to the page that act returns, or shows the form again.
func (s syncForm) submit(c echo.Context, act func(context.Context, fields) (page string, err error)) error {
	f, err := bodyFields(c, s.fields...)
	var page string
	if err == nil {
		page, err = s.syncs.once(c, f, func(ctx context.Context) (string, error) { return act(ctx, f) })
	}
	if err != nil {
		return s.render(c, http.StatusBadRequest, f, err)
	}
	return s.syncs.redirect(c, "%s", page)
}

func (s syncForm) render(c echo.Context, status int, f fields, refusal error) (err error) {
	form, stores := s.view, s.syncs.Service.Stores
	if form.Form, err = formOf(f, refusal); err != nil {
		return err
	}
	form.Stores, form.Values["path"], form.Values["destinationPath"] = stores.List(), f.typed("path"), f.typed("destinationPath")
	for _, store := range form.Stores {
		if store.Source {
			form.Values["source"] = cmp.Or(strings.ToLower(f.text("source")), store.Name)
		}
		if store.Destination {
			form.Values["destination"] = cmp.Or(strings.ToLower(f.text("destination")), store.Name)
		}
	}
	ctx, cancel := context.WithTimeout(c.Request().Context(), lookupPatience)
	defer cancel()
	if form.Folder, err = stores.Browse(ctx, form.Values["source"], f.typed("path")); err != nil {
		form.BrowseError = fault.Message(err)
	}
	return render(c, status, views.NewSync(s.syncs.site(c), form))
}
