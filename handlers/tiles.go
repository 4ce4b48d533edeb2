package handlers

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/labstack/echo/v4"

	"freshet/core/extract"
	"freshet/core/osm"
	"freshet/core/osm/tile"
)

const tileType = "application/vnd.mapbox-vector-tile"

// Tiles sends vector tiles of extracts.
type Tiles struct {
	Site
	Service *extract.Service
}

func tileJSONURL(e extract.Extract) string { return e.SiteURL("/tiles/%d.json", e.ID) }

// Tile sends one tile of a task's newest data.
func (h Tiles) Tile(c echo.Context) error {
	row, isTile := strings.CutSuffix(c.Param("y"), ".mvt")
	z, zErr := strconv.Atoi(c.Param("z"))
	x, xErr := strconv.Atoi(c.Param("x"))
	y, yErr := strconv.Atoi(row)
	if !isTile || cmp.Or(zErr, xErr, yErr) != nil {
		return echo.ErrNotFound
	}
	which := tile.ID{Z: z, X: x, Y: y}
	e, err := dataInPath(c, h.Service)
	if err = cmp.Or(err, which.Check(), e.CheckFile()); err != nil {
		return err
	}
	if h.describe(c, e.Current); answerConditions(c, time.Time{}) {
		return nil
	}
	// GDAL asks for the size and then for ranges, which must be of the same bytes.
	r, body := c.Request(), []byte(nil)
	compress := strings.Contains(r.Header.Get(echo.HeaderAcceptEncoding), "gzip") && r.Method == http.MethodGet && r.Header.Get("Range") == ""
	err = h.Service.Tiles.Render(r.Context(), e.ID, e.Current.Number, which, func(data []byte, v extract.Version) {
		h.describe(c, v)
		if body = data; compress && len(data) > 0 {
			c.Response().Header().Set(echo.HeaderContentEncoding, "gzip")
			body = gzipped(data)
		}
	})
	if err != nil {
		return adviseRetry(c, err)
	}
	http.ServeContent(c.Response(), r, "", time.Time{}, bytes.NewReader(body))
	return nil
}

// describe gives a weak tag, since a tile is sent both plain and compressed.
func (h Tiles) describe(c echo.Context, v extract.Version) {
	setLasting(c, false)
	describeVersion(c, v, fmt.Sprintf(`W/"%s-%s"`, v.Name, digest(h.Version)), tileType)
	c.Response().Header().Set(echo.HeaderVary, echo.HeaderAcceptEncoding)
}

func gzipped(data []byte) []byte {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // the level is valid, and it writes to memory
	_, _ = w.Write(data)
	_ = w.Close()
	return packed.Bytes()
}

type tileJSON struct {
	TileJSON    string          `json:"tilejson"`
	Name        string          `json:"name"`
	Attribution string          `json:"attribution"`
	Tiles       []string        `json:"tiles"`
	MinZoom     int             `json:"minzoom"`
	MaxZoom     int             `json:"maxzoom"`
	Bounds      [4]float64      `json:"bounds"`
	Layers      []tileLayerJSON `json:"vector_layers"`
}

type tileLayerJSON struct {
	ID     string            `json:"id"`
	Fields map[string]string `json:"fields"`
}

// Describe sends a task's TileJSON, once its tiles can be made.
func (h Tiles) Describe(c echo.Context) error {
	number, isJSON := strings.CutSuffix(c.Param("id"), ".json")
	id, err := parseID("id", number)
	if !isJSON || err != nil {
		return echo.ErrNotFound
	}
	e, err := h.Service.Get(c.Request().Context(), id)
	if err = cmp.Or(err, e.CheckFile()); err != nil {
		return err
	}
	if err := h.Service.Tiles.Prepare(c.Request().Context(), id, e.Current.Number); err != nil {
		return adviseRetry(c, err)
	}
	area, err := h.Service.Area(c.Request().Context(), id)
	if err != nil {
		return err
	}
	fields, box := map[string]string{}, area.Bounds()
	for _, name := range tile.Fields {
		fields[name] = "String"
	}
	fields["osm_id"] = "Number"
	degrees := func(coordinate int32) float64 { return float64(coordinate) / osm.Degree }
	setLasting(c, false)
	return c.JSON(http.StatusOK, tileJSON{
		TileJSON: "3.0.0", Name: e.Name, Attribution: osm.Credit, Tiles: []string{e.TilesURL()}, MaxZoom: tile.FullZoom,
		Bounds: [4]float64{degrees(box.Min.Lon), degrees(box.Min.Lat), degrees(box.Max.Lon), degrees(box.Max.Lat)},
		Layers: each(tile.Layers[:], func(name string) tileLayerJSON { return tileLayerJSON{name, fields} }),
	})
}
