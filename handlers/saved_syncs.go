package handlers

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/filesync"
)

// SavedSyncs answers for syncs that are kept, to run on a schedule or on demand.
type SavedSyncs struct {
	Site
	syncs Syncs
}

type savedSyncJSON struct {
	ID       int64   `json:"id"`
	Name     string  `json:"name"`
	Schedule *string `json:"schedule"`
	TimeZone string  `json:"timeZone"`
	Paused   bool    `json:"paused"`

	Source          string `json:"source"`
	Path            string `json:"path"`
	Destination     string `json:"destination"`
	DestinationPath string `json:"destinationPath"`
	syncOptionsJSON

	NextRun *time.Time `json:"nextRun"`
	LastRun *syncJSON  `json:"lastRun"`
	Created *time.Time `json:"created"`
}

func (h SavedSyncs) describe(ctx context.Context, s filesync.Saved) (savedSyncJSON, error) {
	r := s.Request
	reply := savedSyncJSON{
		ID: s.ID, Name: s.Name, Schedule: orNull(s.Schedule), TimeZone: s.TimeZone, Paused: s.Paused,
		Source: r.Source, Path: r.Path, Destination: r.Destination, DestinationPath: cmp.Or(r.DestinationPath, r.Path),
		syncOptionsJSON: newSyncOptionsJSON(r), NextRun: date(s.NextRun), Created: date(s.Created),
	}
	if s.LastRun.ID == "" {
		return reply, nil
	}
	last, err := h.syncs.describe(ctx, s.LastRun)
	reply.LastRun = &last
	return reply, err
}

func (h SavedSyncs) send(c echo.Context, s filesync.Saved, err error) error {
	if err != nil {
		return err
	}
	reply, err := h.describe(c.Request().Context(), s)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, reply)
}

// named returns the saved sync whose id is in the path.
func (h SavedSyncs) named(c echo.Context) (filesync.Saved, error) {
	id, err := pathID(c)
	if err != nil {
		return filesync.Saved{}, err
	}
	return h.syncs.Service.Saved.Get(c.Request().Context(), id)
}

// save adds one if the id is 0.
func (h SavedSyncs) save(ctx context.Context, id int64, f fields) (filesync.Saved, error) {
	s, err := readSavedSync(f)
	if s.ID = id; err != nil {
		return s, err
	}
	return h.syncs.Service.Saved.Save(ctx, s)
}

// Create saves a sync, and does not run it.
func (h SavedSyncs) Create(c echo.Context) error {
	f, err := bodyFields(c, savedSyncFields...)
	if err != nil {
		return err
	}
	s, err := h.save(c.Request().Context(), 0, f)
	if err == nil {
		noteMade(c, "saved sync", s.ID)
	}
	return h.send(c, s, err)
}

// List sends all of them, by name.
func (h SavedSyncs) List(c echo.Context) error {
	all, err := h.syncs.Service.Saved.List(c.Request().Context())
	replies := make([]savedSyncJSON, len(all))
	for i := 0; i < len(all) && err == nil; i++ {
		replies[i], err = h.describe(c.Request().Context(), all[i])
	}
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, replies)
}

// Get sends one.
func (h SavedSyncs) Get(c echo.Context) error {
	s, err := h.named(c)
	return h.send(c, s, err)
}

// Change sets the fields that are given, and keeps the others.
func (h SavedSyncs) Change(c echo.Context) error {
	s, err := h.named(c)
	given, givenErr := bodyFields(c, savedSyncFields...)
	if err := cmp.Or(err, givenErr); err != nil {
		return err
	}
	f := fieldsOfSaved(s)
	if given["modelType"] != nil {
		delete(f, "source")
	}
	if mirror, _ := given.flag("mirror"); given["mirror"] != nil && !mirror { // save refuses a bad value
		delete(f, "maxDelete")
	}
	maps.Copy(f, given)
	s, err = h.save(c.Request().Context(), s.ID, f)
	return h.send(c, s, err)
}

// Delete forgets one.
func (h SavedSyncs) Delete(c echo.Context) error {
	if err := h.delete(c); err != nil {
		return err
	}
	return SendOutcome(c, http.StatusOK, "the saved sync was deleted; its runs are still listed")
}

func (h SavedSyncs) delete(c echo.Context) error {
	id, err := pathID(c)
	if err != nil {
		return err
	}
	return h.syncs.Service.Saved.Delete(c.Request().Context(), id)
}

// Run starts a run now.
func (h SavedSyncs) Run(c echo.Context) error { return h.syncs.sendSync(c, h.run(c)) }

func (h SavedSyncs) run(c echo.Context) syncAction {
	return func(ctx context.Context, _ string) (filesync.Job, error) {
		id, idErr := pathID(c)
		dryRun, err := dryRunOf(c, false)
		if err := cmp.Or(idErr, err); err != nil {
			return filesync.Job{}, err
		}
		return h.syncs.Service.Saved.Run(ctx, id, dryRun)
	}
}
