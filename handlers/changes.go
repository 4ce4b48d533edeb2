package handlers

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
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

// selection is the changes of a list that a query leaves.
type selection struct {
	changeQuery
	totals  change.Totals // of the whole span
	changes []*change.Change
}

// use waits for the changes of a query, and lends them to a function.
func (h Changes) use(ctx context.Context, q changeQuery, use func(selection) error) error {
	return h.Service.Changes.Use(ctx, q.span, func(list *change.List) error {
		s := selection{changeQuery: q, totals: list.Totals}
		if err := h.Service.Changes.InTurn(ctx, func() error { s.changes = q.matching(list); return nil }); err != nil {
			return err
		}
		return use(s)
	})
}

// answer reads a request's query, with the other fields, and has send answer it.
func (h Changes) answer(c echo.Context, others []string, send func(selection) error) error {
	q, err := readChangeQuery(c, h.Service, nil, others...)
	if err != nil {
		return err
	}
	return adviseRetry(c, h.use(c.Request().Context(), q, send))
}

// List sends a page of changes as GeoJSON.
func (h Changes) List(c echo.Context) error {
	return h.answer(c, []string{"limit", "offset"}, func(s selection) error {
		page, err := pageIn(s.fields)
		if err != nil {
			return err
		}
		if page.Offset+page.Limit < len(s.changes) {
			linkNext(c, h.PublicURL, s.pinned(), page)
		}
		return h.sendGeoJSON(c, s, partOf(s.changes, page))
	})
}

// GeoJSON sends all changes as a file.
func (h Changes) GeoJSON(c echo.Context) error {
	return h.answer(c, nil, func(s selection) error {
		s.nameFile(c, "geojson")
		return h.sendGeoJSON(c, s, s.changes)
	})
}

func (q changeQuery) nameFile(c echo.Context, ending string) {
	name := fmt.Sprintf("%d_%s-changes-%d-%d.%s", q.task.ID, q.task.Name, q.span.From.Number, q.span.To.Number, ending)
	c.Response().Header().Set(echo.HeaderContentDisposition, `attachment; filename="`+name+`"`)
}

func (h Changes) sendGeoJSON(c echo.Context, s selection, changes []*change.Change) error {
	from, to := s.span.From, s.span.To
	head, err := json.Marshal(spanJSON{
		"FeatureCollection", from.Number, to.Number, date(from.DataTime), date(to.DataTime), s.span.Warning(), len(s.changes), s.totals, osm.Credit,
	})
	if err != nil {
		return err
	}
	text := bytes.NewBufferString(strings.TrimSuffix(string(head), "}") + `,"features":[`)
	return h.sendInTurns(c, echo.MIMEApplicationJSON, text, changes, "]}\n", func(each *change.Change) error {
		if each != changes[0] {
			text.WriteByte(',')
		}
		return json.NewEncoder(text).Encode(newChangeJSON(each))
	})
}

// CSV sends all changes for a spreadsheet.
func (h Changes) CSV(c echo.Context) error {
	return h.answer(c, nil, func(s selection) error {
		s.nameFile(c, "csv")
		text := bytes.NewBufferString(csvStart + "osm_type,osm_id,action,name,themes,longitude,latitude,reshaped,tags,old_tags,url\n")
		rows := csv.NewWriter(text)
		return h.sendInTurns(c, csvType, text, s.changes, "", func(each *change.Change) error { return rows.WriteAll([][]string{changeRow(each)}) })
	})
}

// So much is encoded in one turn.
const changeBytesInTurn = 256 << 10

// sendInTurns sends a text to which add appends each change. It holds no turn while it waits for the client.
func (h Changes) sendInTurns(c echo.Context, contentType string, text *bytes.Buffer, changes []*change.Change, end string, add func(*change.Change) error) error {
	addSome := func() (err error) {
		for ; len(changes) > 0 && text.Len() < changeBytesInTurn && err == nil; changes = changes[1:] {
			err = add(changes[0])
		}
		return err
	}
	return stream(c, contentType, func(out io.Writer) (err error) {
		for len(changes) > 0 && err == nil {
			if err = h.Service.Changes.InTurn(c.Request().Context(), addSome); err == nil {
				_, err = text.WriteTo(out)
			}
		}
		if err == nil {
			_, err = io.WriteString(out, text.String()+end)
		}
		return err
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

// tagsCell is JSON, which no spreadsheet takes for a formula. Some begin a new cell at a semicolon.
func tagsCell(tags map[string]string) string {
	if tags == nil {
		return ""
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(tags) // only text, and to memory
	return strings.ReplaceAll(strings.TrimSpace(text.String()), ";", `\u003b`)
}
