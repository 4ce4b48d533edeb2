package handlers

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"

	"freshet/core/fault"
	"freshet/views"
)

// A draft is a form that was sent after its session had ended. The sign-in page carries it
// in a hidden field, so that a guest stores nothing. After the sign-in it is stored, and the
// form's page shows it again. Only the user sends it.

const (
	maxDraft     = 6 << 20 // with the token, it must fit the body that a guest may send
	partialField = "partial"
)

var (
	errNotSent      = fault.New(fault.Invalid, "You are signed in again. Nothing is saved yet: check the form, and send it again.")
	errPartialDraft = fault.New(fault.Invalid, "You are signed in again, but the file or area was too large to keep. Give it again, and send the form.")
)

// DraftOf returns the page of the form that a request comes from, and what was typed
// there. Both are empty if it comes from a mere button.
func DraftOf(c echo.Context) (page, draft string) {
	switch page = c.Request().URL.Path; c.Path() {
	case "/tasks", "/syncs", "/saved-syncs":
		page += "/new"
	case "/tasks/:id/edit", "/saved-syncs/:id/edit":
	default:
		return "", ""
	}
	var pairs []string
	room := maxDraft
	for _, f := range bodyOf(c).fields {
		switch pair := url.QueryEscape(f.name) + "=" + url.QueryEscape(f.value); {
		case f.name == TokenField, f.name == "intent":
		case len(pair) > room:
			pairs = append(pairs, partialField+"=true")
		default:
			pairs, room = append(pairs, pair), room-len(pair)
		}
	}
	return page, strings.Join(pairs, "&")
}

// KeepDraft stores a draft, and returns the address at which the form's page shows it.
func (s Site) KeepDraft(c echo.Context, page, draft string) (string, error) {
	key, err := s.Submissions.KeepDraft(c.Request().Context(), draft)
	return page + "?" + views.DraftField + "=" + key, err
}

// draft returns the fields of the draft that the query names, or nil.
func (s Site) draft(c echo.Context, names ...string) (fields, error) {
	key := c.QueryParam(views.DraftField)
	if key == "" {
		return nil, nil
	}
	draft, err := s.Submissions.Draft(c.Request().Context(), key)
	if draft == "" {
		return nil, err
	}
	f, err := formFields(draft, append([]string{partialField}, names...)...)
	if f.text(partialField) != "" {
		err = cmp.Or(err, errPartialDraft)
	}
	return f, err
}
