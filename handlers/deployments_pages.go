package handlers

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/ledger"
	"freshet/core/outbox"
	"freshet/views"
)

func (h Ledger) state(ctx context.Context) (s views.LedgerState, err error) {
	var errs [5]error
	s.Summary, errs[0] = h.Service.Summary(ctx)
	s.Throughput, errs[1] = h.Service.Throughput(ctx, views.LedgerMinutes)
	s.Catalysts, errs[2] = h.Service.Catalysts(ctx)
	s.Destinations, errs[3] = h.Outbox.Statuses(ctx)
	s.LastReplay, errs[4] = h.Service.LastReplay(ctx, time.Now().Add(-views.OutcomeShown))
	return s, cmp.Or(errs[:]...)
}

// ListPage shows how the ledger is doing, and a page of its rows.
func (h Ledger) ListPage(c echo.Context) error {
	ctx, site := c.Request().Context(), h.site(c)
	filter, _, err := ledgerFilter(c)
	if err != nil {
		return err
	}
	rows, more, err := readPage(db.Page{Limit: rowsOnPage}, func(page db.Page) ([]ledger.Deployment, error) { return h.Service.List(ctx, filter, page) })
	if err != nil {
		return err
	}
	// The links name a row, since an offset would be slow far down a long ledger.
	page := views.Page[ledger.Deployment]{Rows: rows}
	if more {
		page.Next = site.With("before", strconv.FormatInt(rows[len(rows)-1].Number, 10))
	}
	if filter.Before > 0 {
		page.Previous = site.With("before", "")
	}
	state, err := h.state(ctx)
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Ledger(site, state, page))
}

// Page shows one deployment's history.
func (h Ledger) Page(c echo.Context) error {
	d, err := h.Service.Get(c.Request().Context(), c.Param("id"))
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Deployment(h.site(c), d))
}

// SubmitReplay has one deployment tried again.
func (h Ledger) SubmitReplay(c echo.Context) error {
	d, err := h.replay(c, 0)
	if err != nil {
		return err
	}
	return h.redirect(c, "/deployments/%s", d.ID)
}

// SubmitReplayParked has every parked deployment tried again.
func (h Ledger) SubmitReplayParked(c echo.Context) error {
	ctx := c.Request().Context()
	replayed, err := h.Service.ReplayParked(ctx)
	if err != nil {
		return err
	}
	if s, err := h.Service.Summary(ctx); err != nil || replayed == 0 && s.Parked > 0 {
		return cmp.Or(err, fault.New(fault.Conflict, "nothing was replayed: the parked deployments need catalyst-urls to be set, or a catalyst to list them again"))
	}
	return h.redirect(c, "/deployments")
}

// DestinationPage shows one destination and its parked messages.
func (h Ledger) DestinationPage(c echo.Context) error {
	ctx, name, p := c.Request().Context(), destinationName(c), views.DestinationPage{}
	var errs [4]error
	p.Status, errs[0] = h.destination(c)
	p.Parked, errs[1] = pageOf(c, h.Site, "offset", rowsOnPage, func(page db.Page) ([]outbox.Record, error) { return h.Outbox.Parked(ctx, name, page) })
	p.Dismissals, errs[2] = h.dismissalsPage(c, name)
	p.LastRetry, errs[3] = h.Outbox.LastRetry(ctx, name, time.Now().Add(-views.OutcomeShown))
	if err := cmp.Or(errs[:]...); err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Destination(h.site(c), p))
}

// SubmitRetryDestination probes a destination now, and replays its parked messages.
func (h Ledger) SubmitRetryDestination(c echo.Context) error {
	if _, err := h.Outbox.Retry(c.Request().Context(), destinationName(c)); err != nil {
		return err
	}
	return h.redirect(c, "/destinations/%s", destinationName(c))
}

// Demo is the switch of a demo's deployment topic.
type Demo struct {
	TopicOn  func() bool
	SetTopic func(on bool)
}

// SwitchTopic turns the demo's topic on or off, and shows what comes of it.
func (h Ledger) SwitchTopic(c echo.Context) error {
	f, err := bodyFields(c, "on")
	if err != nil {
		return err
	}
	on, err := f.flag("on")
	if err != nil {
		return err
	}
	h.Demo.SetTopic(on)
	if err := h.Outbox.Probe(c.Request().Context(), ledger.DeploymentTopic); err != nil {
		return err
	}
	return h.redirect(c, "/deployments")
}
