package handlers

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/labstack/echo/v4"

	"freshet/core/extract"
	"freshet/core/fetch"
	"freshet/core/osm/area"
	"freshet/core/osm/geofabrik"
	"freshet/views"
)

// One task's outline is drawn in this much detail.
const outlineDetail = 2000

type featureJSON struct {
	Type       string            `json:"type"`
	ID         int64             `json:"id"`
	Properties map[string]string `json:"properties"`
	Geometry   views.Geometry    `json:"geometry"`
}

type collectionJSON struct {
	Type     string        `json:"type"`
	Features []featureJSON `json:"features"`
}

// sketches visits some outlines. It may be called more than once.
type sketches func(visit func(extract.Sketch) error) error

// sketches returns the area of the task with the query's id, or else all, roughly.
func (h Extracts) sketches(c echo.Context) (sketches, error) {
	ctx := c.Request().Context()
	if c.QueryParam("id") == "" {
		return func(visit func(extract.Sketch) error) error {
			return h.Service.EachSketch(ctx, extract.Filter{}, visit)
		}, nil
	}
	id, err := parseID("id", c.QueryParam("id"))
	if err != nil {
		return nil, err
	}
	e, err := h.Service.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	a, err := h.Service.Area(ctx, id)
	if err != nil {
		return nil, err
	}
	only := extract.Sketch{ID: id, Name: e.Name, Shape: a.Sketch(outlineDetail)}
	return func(visit func(extract.Sketch) error) error { return visit(only) }, nil
}

// Areas sends outlines for a map, as a collectionJSON.
func (h Extracts) Areas(c echo.Context) error {
	eachSketch, err := h.sketches(c)
	if err != nil {
		return err
	}
	return streamArray(c, `{"type":"FeatureCollection","features":`, "}", func(add func(any) error) error {
		return eachSketch(func(s extract.Sketch) error {
			return add(featureJSON{"Feature", s.ID, map[string]string{"name": s.Name}, views.GeometryOf(s.Shape)})
		})
	})
}

var errNotWanted = errors.New("no more outlines are wanted")

// AreasPicture sends them as SVG, for where there is no interactive map. It reads
// them twice, since the scale depends on all of them.
func (h Extracts) AreasPicture(c echo.Context) error {
	eachSketch, err := h.sketches(c)
	if err != nil {
		return err
	}
	var extent views.Extent
	if err := eachSketch(func(s extract.Sketch) error { extent = extent.With(s.Shape); return nil }); err != nil {
		return err
	}
	c.Response().Header().Set(echo.HeaderCacheControl, "no-store")
	return stream(c, "image/svg+xml", func(out io.Writer) error {
		var readErr error
		writeErr := views.Outlines(extent, func(yield func(area.Sketch) bool) {
			readErr = eachSketch(func(s extract.Sketch) error {
				if !yield(s.Shape) {
					return errNotWanted
				}
				return nil
			})
		}).Render(c.Request().Context(), out)
		return cmp.Or(writeErr, readErr)
	})
}

type regionJSON struct {
	ID     string  `json:"id"`
	Name   string  `json:"name"`
	Parent *string `json:"parent"`
	Path   string  `json:"path"`
	URL    string  `json:"url"`
}

// Regions sends the Geofabrik regions that match the query's q, best first.
func (h Extracts) Regions(c echo.Context) error {
	query, err := queryFields(c, "q")
	if err != nil {
		return err
	}
	regions, err := h.Service.Planner.Regions(c.Request().Context(), query.text("q"))
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, each(regions, func(r *geofabrik.Region) regionJSON {
		return regionJSON{r.ID, r.Name, orNull(r.Parent), r.Path, fetch.Redact(r.PBF)}
	}))
}

// estimateFields are those of a task that decide its sources.
var estimateFields = []string{"coverage", "margin", "sources"}

type estimateJSON struct {
	Simplified    float64      `json:"simplified"`
	Sources       []sourceJSON `json:"sources"`
	DownloadBytes int64        `json:"downloadBytes"`
	DiskBytes     int64        `json:"diskBytes"`
	FreeBytes     int64        `json:"freeBytes"`
	Fits          bool         `json:"fits"`
	Reason        *string      `json:"reason"`
}

type sourceJSON struct {
	ID         string  `json:"id"`
	Name       string  `json:"name"`
	URL        *string `json:"url"`
	Size       *int64  `json:"size"`
	Downloaded bool    `json:"downloaded"`
}

// Estimate says what a task with the given coverage would download and store.
func (h Extracts) Estimate(c echo.Context) error {
	f, err := bodyOrQueryFields(c, estimateFields...)
	if err != nil {
		return err
	}
	e, err := estimate(c.Request().Context(), h.Service, f)
	if err != nil {
		return err
	}
	sources := each(e.Sources, func(s extract.SourceNeed) sourceJSON {
		return sourceJSON{s.ID, s.Name, orNull(s.URL), nullUnless(s.Size >= 0, s.Size), s.OnDisk}
	})
	return c.JSON(http.StatusOK, estimateJSON{e.Simplified, sources, e.Download, e.Disk, e.Free, e.Refusal == "", orNull(e.Refusal)})
}

func estimate(ctx context.Context, service *extract.Service, f fields) (extract.Estimate, error) {
	r, err := taskRequest(fields{"coverage": f["coverage"], "margin": f["margin"], "sources": f["sources"]})
	if err != nil {
		return extract.Estimate{}, err
	}
	restoreSimplified(f, r.Coverage)
	return service.Estimate(ctx, r)
}
