package handlers

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/db"
	"freshet/core/extract"
	"freshet/core/fault"
	"freshet/core/filesync"
	"freshet/core/outbox"
)

type destinationJSON struct {
	Name        string     `json:"name"`
	Kind        *string    `json:"kind"`
	Target      *string    `json:"target"`
	Events      []string   `json:"events"`
	Paused      bool       `json:"paused"`
	PausedSince *time.Time `json:"pausedSince"`
	Error       *string    `json:"error"`
	Waiting     int64      `json:"waiting"`
	Parked      int64      `json:"parked"`
	Oldest      *time.Time `json:"oldestWaiting"`
	LastSent    *time.Time `json:"lastSent"`
}

type deliveryJSON struct {
	Destination string       `json:"destination"`
	Event       string       `json:"event"`
	Subject     string       `json:"subject"`
	MessageID   string       `json:"messageId"`
	State       outbox.State `json:"state"`
	Attempts    int          `json:"attempts"`
	Error       *string      `json:"error"`
	Created     *time.Time   `json:"createdAt"`
	Tried       *time.Time   `json:"triedAt"`
	Sent        *time.Time   `json:"sentAt"`
}

func newDeliveryJSON(r outbox.Record) deliveryJSON {
	return deliveryJSON{r.Destination, r.Event, r.Subject, r.MessageID, r.State, r.Attempts, orNull(r.Error), date(r.Created), date(r.Tried), date(r.Sent)}
}

// Destinations sends how each destination is doing.
func (h Ledger) Destinations(c echo.Context) error {
	all, err := h.Outbox.Statuses(c.Request().Context())
	if err != nil {
		return err
	}
	return sendEach(c, all, func(s outbox.Status) destinationJSON {
		return destinationJSON{
			s.Name, orNull(s.Kind), orNull(s.Target), append([]string{}, s.Events...), !s.PausedSince.IsZero(), date(s.PausedSince), orNull(s.Error),
			s.Waiting, s.Parked, date(s.Oldest), date(s.LastSent),
		}
	})
}

func destinationName(c echo.Context) string { return db.Text(strings.ToLower(c.Param("name"))) }

func (h Ledger) destination(c echo.Context) (outbox.Status, error) {
	all, err := h.Outbox.Statuses(c.Request().Context())
	if i := slices.IndexFunc(all, func(s outbox.Status) bool { return s.Name == destinationName(c) }); i >= 0 {
		return all[i], nil
	}
	return outbox.Status{}, cmp.Or(err, fault.New(fault.NotFound, "there is no destination %.40q", destinationName(c)))
}

// ParkedMessages sends a page of the messages that a destination refuses.
func (h Ledger) ParkedMessages(c echo.Context) error {
	query, err := queryFields(c, "limit", "offset")
	if err != nil {
		return err
	}
	if _, err := h.destination(c); err != nil {
		return err
	}
	return sendPage(c, h.PublicURL, query, func(page db.Page) ([]outbox.Record, error) {
		return h.Outbox.Parked(c.Request().Context(), destinationName(c), page)
	}, newDeliveryJSON)
}

// retryDestination leaves parked deployments to the ledger, whose rows must move with them.
func (h Ledger) retryDestination(c echo.Context) (int64, error) {
	if err := h.Outbox.Probe(c.Request().Context(), destinationName(c)); err != nil {
		return 0, err
	}
	return h.Outbox.ReplayParked(c.Request().Context(), destinationName(c), extract.Changed, filesync.Finished)
}

// RetryDestination probes a destination now, and replays its parked announcements.
func (h Ledger) RetryDestination(c echo.Context) error {
	replayed, err := h.retryDestination(c)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, replayedJSON{replayed})
}
