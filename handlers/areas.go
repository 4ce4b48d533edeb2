package handlers

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"freshet/core/extract"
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

// sketches returns the area of the task with the query's id, or else all, roughly.
func (h Extracts) sketches(c echo.Context) ([]extract.Sketch, error) {
	ctx := c.Request().Context()
	if c.QueryParam("id") == "" {
		return h.Service.Sketches(ctx)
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
	return []extract.Sketch{{ID: id, Name: e.Name, Shape: a.Sketch(outlineDetail)}}, nil
}

// Areas sends outlines for a map, as GeoJSON.
func (h Extracts) Areas(c echo.Context) error {
	sketches, err := h.sketches(c)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, collectionJSON{"FeatureCollection", each(sketches, func(s extract.Sketch) featureJSON {
		return featureJSON{"Feature", s.ID, map[string]string{"name": s.Name}, views.GeometryOf(s.Shape)}
	})})
}

// AreasPicture sends them as SVG, for where there is no interactive map.
func (h Extracts) AreasPicture(c echo.Context) error {
	sketches, err := h.sketches(c)
	if err != nil {
		return err
	}
	c.Response().Header().Set(echo.HeaderContentType, "image/svg+xml")
	return render(c, http.StatusOK, views.Outlines(sketches))
}
