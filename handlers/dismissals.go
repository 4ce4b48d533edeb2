package handlers

import (
	"cmp"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/db"
	"freshet/core/ledger"
	"freshet/core/outbox"
	"freshet/views"
)

var dismissalFields = inBody("reason", "by").require("reason")

type dismissalJSON struct {
	ID          int64      `json:"id"`
	At          *time.Time `json:"at"`
	By          string     `json:"by"`
	Address     string     `json:"address"`
	Reason      string     `json:"reason"`
	Destination *string    `json:"destination"`
	Entity      *string    `json:"entityId"`
	Messages    int64      `json:"messages"`
}

func newDismissalJSON(d outbox.Dismissal) dismissalJSON {
	return dismissalJSON{d.ID, date(d.At), d.Who, d.Address, d.Reason, orNull(d.Destination), orNull(d.Subject), d.Messages}
}

type dismissedJSON struct {
	Dismissed int64 `json:"dismissed"`
}

// dismissalNote adds the caller's address, since those who share the admin token give only their word for a name.
func dismissalNote(c echo.Context) (outbox.Note, error) {
	f, err := bodyFields(c, dismissalFields.Body...)
	return outbox.Note{Who: cmp.Or(CallerOf(c).Name, f.text("by"), "an operator"), Address: c.RealIP(), Reason: f.text("reason")}, err
}

func (h Ledger) dismiss(c echo.Context) (ledger.Detail, error) {
	note, err := dismissalNote(c)
	if err != nil {
		return ledger.Detail{}, err
	}
	return h.Service.Dismiss(c.Request().Context(), c.Param("id"), note)
}

// Dismiss gives up on one deployment.
func (h Ledger) Dismiss(c echo.Context) error {
	d, err := h.dismiss(c)
	return sendDetail(c, d, err)
}

// SubmitDismiss gives up on one deployment.
func (h Ledger) SubmitDismiss(c echo.Context) error {
	d, err := h.dismiss(c)
	if err != nil {
		return err
	}
	return h.redirect(c, "/deployments/%s", d.ID)
}

func (h Ledger) dismissMessages(c echo.Context) (int64, error) {
	note, err := dismissalNote(c)
	if err != nil {
		return 0, err
	}
	d, err := h.destination(c)
	if err != nil {
		return 0, err
	}
	return h.Outbox.Dismiss(c.Request().Context(), d.Name, note)
}

// DismissMessages gives up on the messages that a destination cannot take.
func (h Ledger) DismissMessages(c echo.Context) error {
	dismissed, err := h.dismissMessages(c)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, dismissedJSON{dismissed})
}

// SubmitDismissMessages gives up on the messages that a destination cannot take.
func (h Ledger) SubmitDismissMessages(c echo.Context) error {
	if _, err := h.dismissMessages(c); err != nil {
		return err
	}
	return h.redirect(c, "/destinations/%s", destinationName(c))
}

func (h Ledger) listDismissals(c echo.Context, destination string) lister[outbox.Dismissal] {
	return func(page db.Page) ([]outbox.Dismissal, error) {
		return h.Outbox.Dismissals(c.Request().Context(), destination, page)
	}
}

// Dismissals sends a page of the record, newest first.
func (h Ledger) Dismissals(c echo.Context) error {
	query, err := queryFields(c, "limit", "offset")
	if err != nil {
		return err
	}
	return sendPage(c, h.PublicURL, query, h.listDismissals(c, ""), newDismissalJSON)
}

func (h Ledger) dismissalsPage(c echo.Context, destination string) (views.Page[outbox.Dismissal], error) {
	return pageOf(c, h.Site, "dismissed", rowsInPanel, h.listDismissals(c, destination))
}
