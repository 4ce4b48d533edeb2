package handlers

import (
	"cmp"
	"context"
	"encoding/csv"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"freshet/core/db"
	"freshet/core/filesync"
	"freshet/core/store"
)

// Syncs answers for copies between stores.
type Syncs struct {
	Site
	Service *filesync.Service
}

// Create starts a sync.
func (h Syncs) Create(c echo.Context) error {
	f, err := bodyFields(c, syncFields...)
	if err != nil {
		return err
	}
	r, err := readSyncRequest(f)
	if err != nil {
		return err
	}
	return h.send(c, f, func(ctx context.Context) (filesync.Job, error) { return h.Service.Start(ctx, r) })
}

// List sends a page of syncs, newest first.
func (h Syncs) List(c echo.Context) error {
	query, err := queryFields(c, inPagedQuery(syncQueryFields...).Query...)
	if err != nil {
		return err
	}
	q, err := readSyncQuery(query)
	if err != nil {
		return err
	}
	ctx := c.Request().Context()
	return sendPage(c, h.PublicURL, query, func(page db.Page) ([]syncJSON, error) {
		jobs, err := h.Service.List(ctx, q, page)
		all := make([]syncJSON, len(jobs))
		for i := 0; i < len(jobs) && err == nil; i++ {
			all[i], err = h.describe(ctx, jobs[i])
		}
		return all, err
	}, func(j syncJSON) syncJSON { return j })
}

// Get sends one sync.
func (h Syncs) Get(c echo.Context) error { return h.sendSync(c, h.Service.Get) }

// Cancel aborts a sync.
func (h Syncs) Cancel(c echo.Context) error { return h.sendSync(c, h.Service.Cancel) }

// Retry takes up what is left of a sync.
func (h Syncs) Retry(c echo.Context) error { return h.sendSync(c, h.Service.Retry) }

// Again starts a sync with the settings of an earlier one.
func (h Syncs) Again(c echo.Context) error { return h.sendSync(c, h.again(c)) }

// again repeats a dry run as a dry run, unless the request says otherwise.
func (h Syncs) again(c echo.Context) syncAction {
	return func(ctx context.Context, id string) (filesync.Job, error) {
		earlier, err := h.Service.Get(ctx, id)
		dryRun, flagErr := dryRunOf(c, earlier.DryRun)
		if err := cmp.Or(err, flagErr); err != nil {
			return earlier, err
		}
		return h.Service.Again(ctx, earlier, dryRun)
	}
}

func dryRunOf(c echo.Context, fallback bool) (bool, error) {
	f, err := bodyOrQueryFields(c, "dryRun")
	if err := cmp.Or(err, f.refuseEmpty("dryRun")); err != nil || f["dryRun"] == nil {
		return fallback, err
	}
	return f.flag("dryRun")
}

type syncAction func(ctx context.Context, id string) (filesync.Job, error)

func (h Syncs) sendSync(c echo.Context, action syncAction) error {
	f, err := bodyOrQueryFields(c, "wait")
	if err != nil {
		return err
	}
	return h.send(c, f, func(ctx context.Context) (filesync.Job, error) { return action(ctx, c.Param("id")) })
}

// send replies with the job that act returns. If the request waits for its end, only a job
// that succeeded gives a 200. The other status is not one that clients retry by themselves.
func (h Syncs) send(c echo.Context, f fields, act func(context.Context) (filesync.Job, error)) error {
	ctx := c.Request().Context()
	wait, err := f.flag("wait")
	if err := cmp.Or(err, f.refuseEmpty("wait")); err != nil {
		return err
	}
	j, err := act(ctx)
	if err != nil {
		return err
	}
	if wait || j.ID != c.Param("id") {
		noteMade(c, "sync", j.ID)
	}
	if wait {
		if j, err = h.Service.Await(ctx, j.ID); err != nil {
			return err
		}
	}
	reply, err := h.describe(ctx, j)
	if err != nil {
		return err
	} else if wait && !j.Succeeded() {
		return c.JSON(http.StatusFailedDependency, failedSyncJSON{outcome{http.StatusFailedDependency, j.Verdict()}, reply})
	}
	return c.JSON(http.StatusOK, reply)
}

// Tasks sends a page of a sync's batches.
func (h Syncs) Tasks(c echo.Context) error {
	return sendParts(h, c, h.Service.Batches, func(b filesync.Batch) batchJSON { return batchJSON(b) })
}

// Failures sends a page of the files that did not arrive.
func (h Syncs) Failures(c echo.Context) error {
	return sendParts(h, c, h.Service.Failures, func(f filesync.Failure) failureJSON { return failureJSON(f) })
}

// Changes sends a page of what a dry run would copy, and of what a mirror deletes.
func (h Syncs) Changes(c echo.Context) error { return sendParts(h, c, h.changes(c), newSyncChangeJSON) }

type partLister[Part any] func(context.Context, filesync.Job, db.Page) ([]Part, error)

func (h Syncs) changes(c echo.Context) partLister[filesync.Change] {
	return func(ctx context.Context, j filesync.Job, page db.Page) ([]filesync.Change, error) {
		query, err := queryFields(c, "action")
		if err != nil {
			return nil, err
		}
		return h.Service.Changes(ctx, j, query.text("action"), page)
	}
}

func sendParts[Part, JSON any](h Syncs, c echo.Context, list partLister[Part], convert func(Part) JSON) error {
	query, err := queryFields(c, "action", "limit", "offset")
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
	return sendEach(c, h.Service.Stores.List(), func(s filesync.StoreInfo) storeJSON { return storeJSON(s) })
}

// Browse sends the first entries of a store's folder.
func (h Syncs) Browse(c echo.Context) error {
	query, err := queryFields(c, "path")
	if err != nil {
		return err
	}
	folder, err := h.Service.Stores.Browse(c.Request().Context(), c.Param("name"), query.typed("path"))
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, folderJSON{each(folder.Children, func(child store.Child) childJSON { return childJSON(child) }), folder.More})
}

// FailuresCSV sends all of a sync's failures for a spreadsheet.
func (h Syncs) FailuresCSV(c echo.Context) error {
	return sendPartsCSV(h, c, "failures", "path,reason", h.Service.Failures, func(f filesync.Failure) []string { return []string{cell(f.Path), cell(f.Reason)} })
}

// ChangesCSV sends all of a sync's changes for a spreadsheet.
func (h Syncs) ChangesCSV(c echo.Context) error {
	return sendPartsCSV(h, c, "changes", "action,path,size,done", h.changes(c), func(change filesync.Change) []string {
		return []string{string(change.Action), cell(change.Path), strconv.FormatInt(change.Size, 10), strconv.FormatBool(change.Done)}
	})
}

func sendPartsCSV[Part any](h Syncs, c echo.Context, name, heading string, list partLister[Part], convert func(Part) []string) error {
	ctx := c.Request().Context()
	j, err := h.Service.Get(ctx, c.Param("id"))
	if err != nil {
		return err
	}
	c.Response().Header().Set(echo.HeaderContentDisposition, `attachment; filename="`+name+`-`+j.ID+`.csv"`)
	return stream(c, csvType, func(out io.Writer) error {
		rows := [][]string{strings.Split(csvStart+heading, ",")}
		for page := (db.Page{Limit: maxLimit}); ; page.Offset += page.Limit {
			parts, err := list(ctx, j, page)
			if err != nil {
				return err
			}
			if err := csv.NewWriter(out).WriteAll(append(rows, each(parts, convert)...)); err != nil || len(parts) < page.Limit {
				return err
			}
			rows = nil
		}
	})
}
