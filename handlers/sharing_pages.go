package handlers

import (
	"cmp"

	"github.com/labstack/echo/v4"

	"freshet/views"
)

// Page shows a task's share link and webhooks.
func (h Sharing) Page(c echo.Context) error { return h.draw(c, views.SharingPage{}, nil, nil) }

func (h Sharing) draw(c echo.Context, page views.SharingPage, f fields, refusal error) (err error) {
	ctx := c.Request().Context()
	if page.Task, err = extractInPath(c, h.Extracts); err != nil {
		return err
	}
	var errs [4]error
	page.Form, errs[0] = formOf(f, refusal)
	page.Webhooks, errs[1] = h.Outbox.Webhooks.List(ctx, webhooksOf(c, page.Task))
	if page.Share, errs[2] = h.Shares.Of(ctx, page.Task.ID); page.Share.TaskID != 0 {
		page.Shared, errs[3] = h.asShared(ctx, page.Share)
	}
	if err := cmp.Or(errs[:]...); err != nil {
		return err
	}
	return render(c, refusedStatus(refusal), views.Sharing(h.site(c), page))
}

func (h Sharing) backToPage(c echo.Context, refusal error) error {
	if refusal != nil {
		return h.draw(c, views.SharingPage{}, nil, refusal)
	}
	id, _ := pathID(c) // the task was found by it
	return h.redirect(c, "/tasks/%d/sharing", id)
}

// SubmitReplaceShare makes a new link.
func (h Sharing) SubmitReplaceShare(c echo.Context) error {
	_, err := h.withShare(c, h.Shares.Replace)
	return h.backToPage(c, err)
}

// SubmitRemoveShare ends the link.
func (h Sharing) SubmitRemoveShare(c echo.Context) error { return h.backToPage(c, h.removeShare(c)) }

// SubmitWebhook adds a webhook, and shows its secret.
func (h Sharing) SubmitWebhook(c echo.Context) error {
	f, hook, err := h.addWebhook(c)
	if err != nil {
		return h.draw(c, views.SharingPage{}, f, err)
	}
	return h.draw(c, views.SharingPage{NewSecret: hook.Secret}, nil, nil)
}

// SubmitRemoveWebhook removes one.
func (h Sharing) SubmitRemoveWebhook(c echo.Context) error {
	return h.backToPage(c, h.removeWebhook(c))
}
