package handlers

import (
	"cmp"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"freshet/core/extract"
	"freshet/core/fault"
)

const (
	pbfSuffix  = ".osm.pbf"
	md5Suffix  = ".md5"
	polySuffix = ".poly"

	attribution = "© OpenStreetMap contributors (https://www.openstreetmap.org/copyright), " +
		"under the Open Database License 1.0 (https://opendatacommons.org/licenses/odbl/1-0/)"

	licence = "The extracts and diffs on this server hold data\n" + attribution + ".\n\n" +
		"If you pass them on or use them in public, keep this credit.\n" +
		"A database derived from them and used in public falls under the same licence.\n"
)

// Downloads sends the files and feeds of extracts.
type Downloads struct{ Service *extract.Service }

// downloadName captures a task's id and name, a version's number and the suffix.
var downloadName = regexp.MustCompile(`^([1-9]\d{0,17})_(\w+)(?:-v([1-9]\d{0,17}))?(\.osm\.pbf|\.osm\.pbf\.md5|\.poly)$`)

func polyURL(e extract.Extract) string { return strings.TrimSuffix(e.URL, pbfSuffix) + polySuffix }

// Licence sends the notice that must go with OpenStreetMap data.
func Licence(c echo.Context) error { return c.String(http.StatusOK, licence) }

// Download sends a task's file, one version of it, a checksum or its area. The
// name only selects rows, and never becomes part of a path on disk.
func (h Downloads) Download(c echo.Context) error {
	parts := downloadName.FindStringSubmatch(c.Param("file"))
	if parts == nil {
		return echo.ErrNotFound
	}
	id, _ := strconv.ParseInt(parts[1], 10, 64)
	number, _ := strconv.ParseInt(parts[3], 10, 64) // 0, the newest, if there is none
	name, suffix := parts[2], parts[4]

	switch e, err := h.Service.Get(c.Request().Context(), id); {
	case err != nil:
		return err
	case e.Name != name:
		return fault.New(fault.NotFound, "task %d has another name; its file is at %s", id, e.URL)
	case suffix != polySuffix:
		return h.sendVersion(c, e, number, suffix)
	case number != 0:
		return echo.ErrNotFound
	default:
		return h.sendPoly(c, e)
	}
}

func (h Downloads) sendVersion(c echo.Context, e extract.Extract, number int64, suffix string) error {
	file, err := h.open(c, e, number)
	if err != nil {
		return err
	}
	defer file.Close()
	if suffix != pbfSuffix {
		setLasting(c, number != 0)
		return h.sendChecksum(c, e, file)
	}
	if number != 0 {
		return sendImmutable(c, file, echo.MIMEOctetStream)
	}
	setLasting(c, false)
	c.Response().Header().Set("Content-Location", e.VersionURL(file.Version))
	return sendFile(c, file, echo.MIMEOctetStream)
}

// open goes by a version's number, or else by the query's moment, or else takes the newest.
func (h Downloads) open(c echo.Context, e extract.Extract, number int64) (*extract.File, error) {
	query, err := queryFields(c, "at")
	if err = cmp.Or(err, query.refuseEmpty("at")); err != nil {
		return nil, err
	}
	moment, err := parseDate("at", query.text("at"))
	switch {
	case err != nil:
		return nil, err
	case number != 0 && !moment.IsZero():
		return nil, fault.Field("at", "cannot be given with a version's number")
	case number == 0 && !e.HasFile():
		return nil, e.CheckFile()
	case moment.IsZero():
		return h.Service.Files.Open(c.Request().Context(), e.ID, number)
	}
	return h.Service.Files.OpenAt(c.Request().Context(), e.ID, moment)
}

// sendChecksum writes a line for md5sum -c.
func (h Downloads) sendChecksum(c echo.Context, e extract.Extract, file *extract.File) error {
	sum, err := h.Service.Files.Checksum(c.Request().Context(), e.ID, file)
	if err != nil {
		return err
	}
	return c.String(http.StatusOK, sum+"  "+strings.TrimSuffix(c.Param("file"), md5Suffix)+"\n")
}

func (h Downloads) sendPoly(c echo.Context, e extract.Extract) error {
	area, err := h.Service.Area(c.Request().Context(), e.ID)
	if err != nil {
		return err
	}
	setLasting(c, false)
	return c.Blob(http.StatusOK, echo.MIMETextPlainCharsetUTF8, area.Poly(e.Name))
}
