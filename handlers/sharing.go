package handlers

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/auth"
	"freshet/core/extract"
	"freshet/core/fault"
	"freshet/core/osm/export"
	"freshet/core/outbox"
)

// Sharing answers for the share link and the webhooks of a task.
type Sharing struct {
	Site
	Extracts *extract.Service
	Shares   auth.Shares
	Outbox   *outbox.Outbox
}

type shareJSON struct {
	PageURL        string `json:"pageURL"`
	URL            string `json:"URL"`
	GeoPackageURL  string `json:"gpkgURL"`
	ReplicationURL string `json:"replicationURL"`
	TileJSONURL    string `json:"tilejsonURL"`
	Suspended      bool   `json:"suspended"`
}

// asShared returns a task with the URLs of its link.
func (h Sharing) asShared(ctx context.Context, share auth.Share) (extract.Extract, error) {
	return h.Extracts.Get(extract.WithViewer(ctx, extract.Viewer{Shared: share.TaskID, Prefix: share.Prefix()}), share.TaskID)
}

// withShare runs find for the task in the path.
func (h Sharing) withShare(c echo.Context, find func(context.Context, int64) (auth.Share, error)) (auth.Share, error) {
	e, err := extractInPath(c, h.Extracts)
	if err != nil {
		return auth.Share{}, err
	}
	return find(c.Request().Context(), e.ID)
}

func (h Sharing) sendShare(c echo.Context, find func(context.Context, int64) (auth.Share, error)) error {
	share, err := h.withShare(c, find)
	if err != nil {
		return err
	} else if share.TaskID == 0 {
		return fault.New(fault.NotFound, "the task has no share link; a POST makes one")
	}
	e, err := h.asShared(c.Request().Context(), share)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, shareJSON{e.SiteURL("/tasks/%d", e.ID), e.URL, extract.GISURL(e.URL, export.GeoPackage), e.FeedURL, tileJSONURL(e), share.Suspended})
}

// Share sends a task's link.
func (h Sharing) Share(c echo.Context) error { return h.sendShare(c, h.Shares.Of) }

// ReplaceShare sends a new one.
func (h Sharing) ReplaceShare(c echo.Context) error { return h.sendShare(c, h.Shares.Replace) }

func (h Sharing) removeShare(c echo.Context) error {
	e, err := extractInPath(c, h.Extracts)
	if err != nil {
		return err
	}
	return h.Shares.Remove(c.Request().Context(), e.ID)
}

// RemoveShare ends it.
func (h Sharing) RemoveShare(c echo.Context) error {
	if err := h.removeShare(c); err != nil {
		return err
	}
	return SendOutcome(c, http.StatusOK, "the task has no share link now")
}

type webhookJSON struct {
	ID       int64      `json:"id"`
	Target   string     `json:"target"`
	Waiting  int64      `json:"waiting"`
	Error    *string    `json:"error"`
	LastSent *time.Time `json:"lastSent"`
}

type newWebhookJSON struct {
	ID     int64  `json:"id"`
	Secret string `json:"secret"`
}

// webhooksOf keeps from a task's owner those that an admin has added.
func webhooksOf(c echo.Context, e extract.Extract) outbox.Scope {
	if CallerOf(c).IsAdmin() {
		return outbox.Scope{TaskID: e.ID}
	}
	return outbox.Scope{TaskID: e.ID, AddedBy: CallerOf(c).UserID}
}

// Webhooks sends how each of a task's stands.
func (h Sharing) Webhooks(c echo.Context) error {
	e, err := extractInPath(c, h.Extracts)
	if err != nil {
		return err
	}
	all, err := h.Outbox.Webhooks.List(c.Request().Context(), webhooksOf(c, e))
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, each(all, func(w outbox.WebhookStatus) webhookJSON {
		return webhookJSON{w.ID, w.Target, w.Waiting, orNull(w.Error), date(w.LastSent)}
	}))
}

func (h Sharing) addWebhook(c echo.Context) (f fields, hook outbox.Webhook, err error) {
	e, taskErr := extractInPath(c, h.Extracts)
	if f, err = bodyFields(c, "url"); cmp.Or(taskErr, err) != nil {
		return f, hook, cmp.Or(taskErr, err)
	}
	if hook, err = h.Outbox.Webhooks.Add(c.Request().Context(), e.ID, CallerOf(c).UserID, f.text("url")); err == nil {
		noteMade(c, "webhook", hook.ID)
	}
	return f, hook, err
}

// AddWebhook sends a new one's secret, which cannot be read again.
func (h Sharing) AddWebhook(c echo.Context) error {
	_, hook, err := h.addWebhook(c)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, newWebhookJSON{hook.ID, hook.Secret})
}

func (h Sharing) removeWebhook(c echo.Context) error {
	id, idErr := parseID("webhook", c.Param("webhook"))
	e, err := extractInPath(c, h.Extracts)
	if err = cmp.Or(err, idErr); err != nil {
		return err
	}
	return h.Outbox.Webhooks.Remove(c.Request().Context(), webhooksOf(c, e), id)
}

// RemoveWebhook removes one.
func (h Sharing) RemoveWebhook(c echo.Context) error {
	if err := h.removeWebhook(c); err != nil {
		return err
	}
	return SendOutcome(c, http.StatusOK, "removed webhook "+c.Param("webhook"))
}
