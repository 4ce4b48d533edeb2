package handlers

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/extract"
	"freshet/core/osm"
	"freshet/core/osm/change"
	"freshet/core/osm/feature"
	"freshet/views"
)

// Changes answers for what differs between the versions of an extract.
type Changes struct {
	Site
	Service *extract.Service
}

// spanJSON is what a list of changes has beside its features.
type spanJSON struct {
	Type          string        `json:"type"`
	From          int64         `json:"from"`
	To            int64         `json:"to"`
	FromTimestamp *time.Time    `json:"fromTimestamp"`
	ToTimestamp   *time.Time    `json:"toTimestamp"`
	Warning       string        `json:"warning,omitempty"`
	NumberMatched int           `json:"numberMatched"`
	Totals        change.Totals `json:"totals"`
	Attribution   string        `json:"attribution"`
}

type changesJSON struct {
	spanJSON
	Features []changeJSON `json:"features"`
}

type changeJSON struct {
	Type       string           `json:"type"`
	Properties changePropsJSON  `json:"properties"`
	Geometry   *json.RawMessage `json:"geometry"`
}

type changePropsJSON struct {
	Kind        string             `json:"osm_type"`
	ID          int64              `json:"osm_id"`
	Action      change.Action      `json:"action"`
	Themes      []string           `json:"themes"`
	Tags        *map[string]string `json:"tags"`
	OldTags     *map[string]string `json:"oldTags"`
	OldGeometry *json.RawMessage   `json:"oldGeometry"`
}

func newChangeJSON(c *change.Change) changeJSON {
	return changeJSON{"Feature", changePropsJSON{
		c.Kind.String(), c.ID, c.Action, c.Themes().Names(),
		nullUnless(c.New.Exists(), c.New.Tags()), nullUnless(c.Old.Exists(), c.Old.Tags()), geometryJSON(c.Old.Shape),
	}, geometryJSON(c.Latest().Shape)}
}

func geometryJSON(shape *feature.Geometry) *json.RawMessage {
	if shape == nil {
		return nil
	}
	return new(json.RawMessage(shape.AppendGeoJSON(nil)))
}

// list waits for the changes that a request asks for.
func (h Changes) list(c echo.Context, others ...string) (changeQuery, *change.List, error) {
	q, err := readChangeQuery(c, h.Service, time.Time{}, others...)
	if err != nil {
		return q, nil, err
	}
	list, err := h.Service.Changes.Get(c.Request().Context(), q.span)
	return q, list, adviseRetry(c, err)
}

// List sends a page of changes as GeoJSON.
func (h Changes) List(c echo.Context) error {
	q, list, err := h.list(c, "limit", "offset")
	if err != nil {
		return err
	}
	page, err := pageIn(q.fields)
	if err != nil {
		return err
	}
	all := q.matching(list)
	if page.Offset+page.Limit < len(all) {
		linkNext(c, h.PublicURL, q.pinned(), page)
	}
	return sendChanges(c, q.span, list, len(all), partOf(all, page))
}

// GeoJSON sends all changes as a file.
func (h Changes) GeoJSON(c echo.Context) error {
	q, list, err := h.list(c)
	if err != nil {
		return err
	}
	all := q.matching(list)
	q.nameFile(c, "geojson")
	return sendChanges(c, q.span, list, len(all), all)
}

func (q changeQuery) nameFile(c echo.Context, ending string) {
	name := fmt.Sprintf("%d_%s-changes-%d-%d.%s", q.task.ID, q.task.Name, q.span.From.Number, q.span.To.Number, ending)
	c.Response().Header().Set(echo.HeaderContentDisposition, `attachment; filename="`+name+`"`)
}

func sendChanges(c echo.Context, span extract.Span, list *change.List, matched int, changes []*change.Change) error {
	head, err := json.Marshal(spanJSON{
		"FeatureCollection", span.From.Number, span.To.Number, date(span.From.DataTime), date(span.To.DataTime), span.Warning(), matched, list.Totals, osm.Credit,
	})
	if err != nil {
		return err
	}
	return streamArray(c, strings.TrimSuffix(string(head), "}")+`,"features":`, "}", func(add func(any) error) error {
		for _, each := range changes {
			if err := add(newChangeJSON(each)); err != nil {
				return err
			}
		}
		return nil
	})
}

// CSV sends all changes for a spreadsheet.
func (h Changes) CSV(c echo.Context) error {
	q, list, err := h.list(c)
	if err != nil {
		return err
	}
	q.nameFile(c, "csv")
	return stream(c, csvType, func(out io.Writer) error {
		rows := csv.NewWriter(out)
		err := rows.Write([]string{csvStart + "osm_type", "osm_id", "action", "name", "themes", "longitude", "latitude", "reshaped", "tags", "old_tags", "url"})
		for _, each := range q.matching(list) {
			err = cmp.Or(err, rows.Write(changeRow(each)))
		}
		rows.Flush()
		return cmp.Or(err, rows.Error())
	})
}

func changeRow(c *change.Change) []string {
	var lon, lat []byte
	if shape := c.Latest().Shape; shape != nil {
		middle := shape.Bounds().Middle()
		lon, lat = osm.AppendDegrees(nil, middle.Lon), osm.AppendDegrees(nil, middle.Lat)
	}
	return []string{
		c.Kind.String(), strconv.FormatInt(c.ID, 10), string(c.Action), cell(c.Latest().Tags()["name"]), strings.Join(c.Themes().Names(), " "),
		string(lon), string(lat), strconv.FormatBool(c.Reshaped()), tagsCell(c.New.Tags()), tagsCell(c.Old.Tags()), views.ObjectURL(c.Kind, c.ID),
	}
}

// tagsCell is JSON, which no spreadsheet takes for a formula.
func tagsCell(tags map[string]string) string {
	if tags == nil {
		return ""
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(tags) // only text, and to memory
	return strings.TrimSpace(text.String())
}

type periodJSON struct {
	Start        time.Time     `json:"start"`
	FirstVersion int64         `json:"firstVersion"`
	LastVersion  int64         `json:"lastVersion"`
	Totals       change.Totals `json:"totals"`
}

// Totals sends the totals by theme of each hour, or other step, in which something changed.
func (h Changes) Totals(c echo.Context) error {
	q, err := readChangeQuery(c, h.Service, time.Unix(0, 0), "step")
	if err != nil {
		return err
	}
	step, err := q.period("step")
	if err != nil {
		return err
	}
	found, err := h.Service.Totals.Periods(c.Request().Context(), q.task.ID, q.span.From.Number, q.span.To.Number, cmp.Or(step, time.Hour))
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, each(found, func(p extract.Period) periodJSON { return periodJSON{p.Start, p.From, p.To, p.Totals} }))
}
