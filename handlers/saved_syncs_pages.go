package handlers

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/labstack/echo/v4"

	"freshet/core/filesync"
	"freshet/views"
)

var savedSyncFormFields = slices.Concat(savedSyncFields, []string{formIDField})

// Page shows a saved sync with its runs.
func (h SavedSyncs) Page(c echo.Context) error {
	s, err := h.named(c)
	if err != nil {
		return err
	}
	runs, err := h.syncs.listed(c, filesync.Query{Saved: s.ID})
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, views.SavedSync(h.site(c), s, runs))
}

func (h SavedSyncs) newForm() syncForm {
	return syncForm{h.syncs, savedSyncFormFields, views.SyncForm{Title: "New saved sync", Saved: true, Page: "/saved-syncs/new", Action: "/saved-syncs"}}
}

func (h SavedSyncs) editForm(s filesync.Saved) syncForm {
	page := fmt.Sprintf("/saved-syncs/%d/edit", s.ID)
	return syncForm{h.syncs, savedSyncFormFields, views.SyncForm{Title: "Edit " + s.Name, Saved: true, Page: page, Action: page}}
}

// NewPage shows the form for a new one.
func (h SavedSyncs) NewPage(c echo.Context) error { return h.newForm().show(c, nil) }

// EditPage shows that form for one that exists.
func (h SavedSyncs) EditPage(c echo.Context) error {
	s, err := h.named(c)
	if err != nil {
		return err
	}
	return h.editForm(s).show(c, fieldsOfSaved(s))
}

// SubmitNew takes the first of those forms.
func (h SavedSyncs) SubmitNew(c echo.Context) error { return h.submit(c, h.newForm(), 0) }

// SubmitEdit takes the second.
func (h SavedSyncs) SubmitEdit(c echo.Context) error {
	s, err := h.named(c)
	if err != nil {
		return err
	}
	return h.submit(c, h.editForm(s), s.ID)
}

func (h SavedSyncs) submit(c echo.Context, form syncForm, id int64) error {
	return form.submit(c, func(ctx context.Context, f fields) (string, error) {
		s, err := h.save(ctx, id, f)
		if err == nil && id == 0 {
			noteMade(c, "saved sync", s.ID)
		}
		return "/saved-syncs/" + strconv.FormatInt(s.ID, 10), err
	})
}

// SubmitRun starts a run now.
func (h SavedSyncs) SubmitRun(c echo.Context) error { return h.syncs.submit(c, h.run(c)) }

// SubmitDelete forgets one.
func (h SavedSyncs) SubmitDelete(c echo.Context) error {
	if err := h.delete(c); err != nil {
		return err
	}
	return h.redirect(c, "/syncs")
}
