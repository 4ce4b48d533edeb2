package handlers

import (
	"cmp"
	"context"
	"encoding/csv"
	"io"
	"net/http"

	"github.com/labstack/echo/v4"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/filesync"
	"freshet/core/store"
)

// Syncs answers for copies between stores.
type Syncs struct {
	Site
	Service *filesync.Service
}

var syncFields = []string{
	"source", "modelType", "path", "destination", "destinationPath", "paths", "include", "exclude", "batchNumber", "maxConcurrency", "dryRun",
}

// start starts the job that the fields ask for.
func (h Syncs) start(ctx context.Context, f fields) (filesync.Job, error) {
	r := filesync.Request{
		Source: f.text("source"), ModelType: f.text("modelType"), Path: f.text("path"),
		Destination: f.text("destination"), DestinationPath: f.text("destinationPath"),
	}
	errs := [7]error{f.refuseEmpty("paths", "dryRun")}
	r.Paths, errs[1] = f.list("paths")
	r.Include, errs[2] = f.list("include")
	r.Exclude, errs[3] = f.list("exclude")
	r.BatchSize, errs[4] = f.number("batchNumber", 0, 1, filesync.MaxBatchSize)
	r.MaxConcurrency, errs[5] = f.number("maxConcurrency", 0, 1, filesync.MaxConcurrency)
	r.DryRun, errs[6] = f.flag("dryRun")
	if err := cmp.Or(errs[:]...); err != nil {
		return filesync.Job{}, err
	}
	if f.text("paths") != "" && len(r.Paths) == 0 {
		return filesync.Job{}, fault.Field("paths", "is empty; leave it out to copy the whole folder")
	}
	return h.Service.Start(ctx, r)
}

// Create starts a sync.
func (h Syncs) Create(c echo.Context) error {
	f, err := bodyFields(c, syncFields...)
	if err != nil {
		return err
	}
	j, err := h.start(c.Request().Context(), f)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, newSyncJSON(j))
}

// List sends a page of syncs, newest first.
func (h Syncs) List(c echo.Context) error {
	query, err := queryFields(c, "status", "limit", "offset")
	if err != nil {
		return err
	}
	return sendPage(c, h.PublicURL, query, func(page db.Page) ([]filesync.Job, error) {
		return h.Service.List(c.Request().Context(), query.text("status"), page)
	}, newSyncJSON)
}

// Get sends one sync.
func (h Syncs) Get(c echo.Context) error { return sendSync(c, h.Service.Get) }

// Cancel aborts a sync.
func (h Syncs) Cancel(c echo.Context) error { return sendSync(c, h.Service.Cancel) }

// Retry takes up what is left of a sync.
func (h Syncs) Retry(c echo.Context) error { return sendSync(c, h.Service.Retry) }

type syncAction func(ctx context.Context, id string) (filesync.Job, error)

func sendSync(c echo.Context, action syncAction) error {
	j, err := action(c.Request().Context(), c.Param("id"))
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, newSyncJSON(j))
}

// Tasks sends a page of a sync's batches.
func (h Syncs) Tasks(c echo.Context) error {
	return sendParts(h, c, h.Service.Batches, func(b filesync.Batch) batchJSON { return batchJSON(b) })
}

// Failures sends a page of the files that did not arrive.
func (h Syncs) Failures(c echo.Context) error {
	return sendParts(h, c, h.Service.Failures, func(f filesync.Failure) failureJSON { return failureJSON(f) })
}

func sendParts[Part, JSON any](h Syncs, c echo.Context, list func(context.Context, filesync.Job, db.Page) ([]Part, error), convert func(Part) JSON) error {
	query, err := queryFields(c, "limit", "offset")
	if err != nil {
		return err
	}
	j, err := h.Service.Get(c.Request().Context(), c.Param("id"))
	if err != nil {
		return err
	}
	return sendPage(c, h.PublicURL, query, func(page db.Page) ([]Part, error) { return list(c.Request().Context(), j, page) }, convert)
}

// Stores sends the stores that a request may name.
func (h Syncs) Stores(c echo.Context) error {
	return sendEach(c, h.Service.Stores(), func(s filesync.StoreInfo) storeJSON { return storeJSON(s) })
}

// Browse sends the first entries of a store's folder.
func (h Syncs) Browse(c echo.Context) error {
	query, err := queryFields(c, "path")
	if err != nil {
		return err
	}
	children, more, err := h.Service.Browse(c.Request().Context(), c.Param("name"), query.text("path"))
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, folderJSON{each(children, func(child store.Child) childJSON { return childJSON(child) }), more})
}

// FailuresCSV sends all of a sync's failures for a spreadsheet.
func (h Syncs) FailuresCSV(c echo.Context) error {
	ctx := c.Request().Context()
	j, err := h.Service.Get(ctx, c.Param("id"))
	if err != nil {
		return err
	}
	c.Response().Header().Set(echo.HeaderContentDisposition, `attachment; filename="failures-`+j.ID+`.csv"`)
	return stream(c, csvType, func(out io.Writer) error {
		rows := [][]string{{csvStart + "path", "reason"}}
		for page := (db.Page{Limit: maxLimit}); ; page.Offset += page.Limit {
			failures, err := h.Service.Failures(ctx, j, page)
			if err != nil {
				return err
			}
			for _, f := range failures {
				rows = append(rows, []string{cell(f.Path), cell(f.Reason)})
			}
			if err := csv.NewWriter(out).WriteAll(rows); err != nil || len(failures) < page.Limit {
				return err
			}
			rows = rows[:0]
		}
	})
}
