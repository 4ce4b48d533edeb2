package handlers

import (
	"cmp"
	"math"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/ledger"
	"freshet/core/outbox"
)

// Ledger answers for deployments, and for the destinations of all messages.
type Ledger struct {
	Site
	Service *ledger.Service
	Outbox  *outbox.Outbox
}

type deploymentJSON struct {
	Number    int64        `json:"number"`
	ID        string       `json:"entityId"`
	Type      string       `json:"entityType"`
	Time      *time.Time   `json:"entityTimestamp"`
	State     ledger.State `json:"state"`
	Reason    *string      `json:"reason"`
	Claimed   *time.Time   `json:"claimedAt"`
	Stored    *time.Time   `json:"storedAt"`
	Published *time.Time   `json:"publishedAt"`
	Replayed  *time.Time   `json:"replayedAt"`

	Publications int64 `json:"publications"`
}

func newDeploymentJSON(d ledger.Deployment) deploymentJSON {
	return deploymentJSON{d.Number, d.ID, d.Type, date(d.Time), d.State, orNull(d.Reason), date(d.Claimed), date(d.Stored), date(d.Published), date(d.Replayed), d.Publications}
}

type detailJSON struct {
	deploymentJSON
	Pointers   []string       `json:"pointers"`
	Servers    []string       `json:"contentServerUrls"`
	Snapshot   *string        `json:"snapshotHash"`
	Downloads  []attemptsJSON `json:"downloads"`
	Deliveries []deliveryJSON `json:"deliveries"`

	Dismissals []dismissalJSON `json:"dismissals"`
}

type attemptsJSON struct {
	Server   string     `json:"server"`
	Attempts int        `json:"attempts"`
	Error    *string    `json:"error"`
	Next     *time.Time `json:"nextAttempt"`
}

func sendDetail(c echo.Context, d ledger.Detail, err error) error {
	if err != nil {
		return err
	}
	downloads := each(d.Downloads, func(f ledger.Download) attemptsJSON {
		return attemptsJSON{f.Server, f.Attempts, orNull(f.Error), date(f.Due)}
	})
	return c.JSON(http.StatusOK, detailJSON{
		newDeploymentJSON(d.Deployment), append([]string{}, d.Pointers...), append([]string{}, d.Servers...), orNull(d.Snapshot),
		downloads, each(d.Deliveries, newDeliveryJSON), each(d.Dismissals, newDismissalJSON),
	})
}

type summaryJSON struct {
	Total     int64 `json:"total"`
	Published int64 `json:"published"`
	Stranded  int64 `json:"stranded"`
	Parked    int64 `json:"parked"`
	Dismissed int64 `json:"dismissed"`
}

type replayedJSON struct {
	Replayed int64 `json:"replayed"`
}

// Summary sends the ledger's counts.
func (h Ledger) Summary(c echo.Context) error {
	s, err := h.Service.Summary(c.Request().Context())
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, summaryJSON{s.Total, s.Published, s.Stranded, s.Parked, s.Dismissed})
}

func ledgerFilter(c echo.Context) (ledger.Filter, fields, error) {
	query, err := queryFields(c, "state", "type", "q", "before", "limit", "offset")
	if err != nil {
		return ledger.Filter{}, nil, err
	}
	before, err := query.id("before")
	return ledger.Filter{State: query.text("state"), Type: query.text("type"), Search: query.text("q"), Before: before}, query, err
}

// List sends a page of deployments, newest first.
func (h Ledger) List(c echo.Context) error {
	filter, query, err := ledgerFilter(c)
	if err != nil {
		return err
	}
	return sendPage(c, h.PublicURL, query, func(page db.Page) ([]ledger.Deployment, error) {
		return h.Service.List(c.Request().Context(), filter, page)
	}, newDeploymentJSON)
}

// Get sends one deployment with its history.
func (h Ledger) Get(c echo.Context) error {
	d, err := h.Service.Get(c.Request().Context(), c.Param("id"))
	return sendDetail(c, d, err)
}

// Replay has one deployment tried again.
func (h Ledger) Replay(c echo.Context) error {
	d, err := h.replay(c, math.MaxInt32)
	return sendDetail(c, d, err)
}

// replay reads "seen", the count of publications that the caller knows of. If that was
// left out, it takes the fallback.
func (h Ledger) replay(c echo.Context, fallback int) (ledger.Detail, error) {
	sent, err := bodyOrQueryFields(c, "seen")
	if err != nil {
		return ledger.Detail{}, err
	}
	seen, err := sent.number("seen", fallback, 0, math.MaxInt32)
	if err != nil {
		return ledger.Detail{}, err
	}
	return h.Service.ReplaySeen(c.Request().Context(), c.Param("id"), int64(seen))
}

// ReplayParked has every parked deployment tried again.
func (h Ledger) ReplayParked(c echo.Context) error {
	replayed, err := h.Service.ReplayParked(c.Request().Context())
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, replayedJSON{int64(replayed)})
}

type replayOutcomeJSON struct {
	At        *time.Time `json:"at"`
	Ended     bool       `json:"ended"`
	Published int64      `json:"published"`
	Parked    int64      `json:"parked"`
	Dismissed int64      `json:"dismissed"`
	Underway  int64      `json:"underway"`
}

// LastReplay sends what has come of the last replay.
func (h Ledger) LastReplay(c echo.Context) error {
	r, err := h.Service.LastReplay(c.Request().Context(), time.Time{})
	if err != nil || r.At.IsZero() {
		return cmp.Or(err, fault.New(fault.NotFound, "no deployment has been replayed"))
	}
	return c.JSON(http.StatusOK, replayOutcomeJSON{date(r.At), r.Underway == 0, r.Published, r.Parked, r.Dismissed, r.Underway})
}

type catalystJSON struct {
	URL     string     `json:"url"`
	Cursor  *time.Time `json:"cursor"`
	Checked *time.Time `json:"checked"`
	Error   *string    `json:"error"`
}

// Catalysts sends how each followed server is doing.
func (h Ledger) Catalysts(c echo.Context) error {
	all, err := h.Service.Catalysts(c.Request().Context())
	if err != nil {
		return err
	}
	return sendEach(c, all, func(s ledger.Catalyst) catalystJSON {
		return catalystJSON{s.URL, date(s.Cursor), date(s.Checked), orNull(s.Error)}
	})
}
