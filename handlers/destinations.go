package handlers

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/db"
	"freshet/core/fault"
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
	return h.Outbox.Status(c.Request().Context(), destinationName(c))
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

// RetryDestination probes a destination now, and replays its parked messages.
func (h Ledger) RetryDestination(c echo.Context) error {
	replayed, err := h.Outbox.Retry(c.Request().Context(), destinationName(c))
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, replayedJSON{replayed})
}

type retryOutcomeJSON struct {
	At      *time.Time `json:"at"`
	Ended   bool       `json:"ended"`
	Error   *string    `json:"error"`
	Sent    int64      `json:"sent"`
	Parked  int64      `json:"parked"`
	Waiting int64      `json:"waiting"`
}

// LastRetry sends what has come of a destination's last retry.
func (h Ledger) LastRetry(c echo.Context) error {
	r, err := h.Outbox.LastRetry(c.Request().Context(), destinationName(c), time.Time{})
	if err != nil || r.At.IsZero() {
		return cmp.Or(err, fault.New(fault.NotFound, "no destination named %.40q has been retried", destinationName(c)))
	}
	return c.JSON(http.StatusOK, retryOutcomeJSON{date(r.At), r.Ended(), orNull(r.Error), r.Sent, r.Parked, r.Waiting})
}
