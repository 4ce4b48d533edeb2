package handlers

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/auth"
	"freshet/core/db"
	"freshet/views"
)

// UnchangedKey is true for a request that was answered with success, and yet changed nothing.
const UnchangedKey = "unchanged"

const madeKey = "made"

// Made reports whether a request has added something, whatever its reply.
func Made(c echo.Context) bool { return c.Get(madeKey) != nil }

// auditedFields are those whose values the audit log keeps. Any other could hold a secret, or be large.
var auditedFields = slices.Concat(userFields, keyFields, []string{
	"id", "name", "owner", "private", "paused", "updateInterval", "expirationDate", "strategy", "store", "sources", "margin", "filter", "themes", "formats",
	"path", "source", "destination", "destinationPath", "dryRun", "mirror", "maxDelete", "verify", "bandwidthLimit", "schedule", "timeZone", "modelId", "on",
})

// noteMade tells the audit log the id of what a request has added.
func noteMade(c echo.Context, kind string, id any) {
	c.Set(madeKey, fmt.Sprint("made ", kind, " ", id))
}

// AuditDetails says what a request asks for: the fields that it gives, and the values of some.
func AuditDetails(c echo.Context) string {
	query, _ := parseForm(c.QueryString()) // a damaged one has been refused
	var parts []string
	if made, found := c.Get(madeKey).(string); found {
		parts = append(parts, made)
	}
	for _, f := range slices.Concat(bodyOf(c).fields, query) {
		if name, exact := match(f.name, auditedFields); exact {
			parts = append(parts, fmt.Sprintf("%s=%.100q", name, strings.TrimSpace(f.value)))
		} else if name, exact := match(f.name, []string{"coverage", "file", "url", "paths", "include", "exclude"}); exact && f.value != "" {
			parts = append(parts, name)
		}
	}
	return fmt.Sprintf("%.2000s", strings.Join(slices.Compact(parts), " "))
}

type entryJSON struct {
	ID      int64        `json:"id"`
	Time    *time.Time   `json:"time"`
	User    *string      `json:"user"`
	Via     string       `json:"via"`
	Address *string      `json:"address"`
	Action  string       `json:"action"`
	Details string       `json:"details"`
	Outcome auth.Outcome `json:"outcome"`
}

func (h Users) entries(c echo.Context, user string) lister[auth.Entry] {
	return func(page db.Page) ([]auth.Entry, error) {
		return h.Accounts.Audit.List(c.Request().Context(), user, page)
	}
}

// Audit sends a page of the audit log, newest first.
func (h Users) Audit(c echo.Context) error {
	query, err := queryFields(c, "user", "limit", "offset")
	if err != nil {
		return err
	}
	return sendPage(c, h.PublicURL, query, h.entries(c, query.text("user")), func(e auth.Entry) entryJSON {
		return entryJSON{e.ID, date(e.At), orNull(e.UserName), e.Via, orNull(e.Address), e.Action, e.Details, e.Outcome}
	})
}

// AuditPage shows it.
func (h Users) AuditPage(c echo.Context) error {
	shown, err := pageOf(c, h.Site, "offset", rowsOnPage, h.entries(c, strings.TrimSpace(c.QueryParam("q"))))
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Audit(h.site(c), shown))
}
