package handlers

import (
	"cmp"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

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

// downloadName captures a task's id, its name with perhaps a version's number, and the suffix.
var downloadName = regexp.MustCompile(`^([1-9]\d{0,17})_([\w-]+)(\.osm\.pbf|\.osm\.pbf\.md5|\.[a-z]+)$`)

var versionEnding = regexp.MustCompile(`^(?:-v([1-9]\d{0,17}))?$`)

// versionIn returns the number that follows a task's name, or 0 for the newest if none
// does. A name may itself end like a version, so only the task can tell them apart.
func versionIn(stem string, e extract.Extract) (int64, error) {
	rest, named := strings.CutPrefix(stem, e.Name)
	parts := versionEnding.FindStringSubmatch(rest)
	if !named || parts == nil {
		return 0, fault.New(fault.NotFound, "task %d has another name; its file is at %s", e.ID, e.URL)
	}
	return strconv.ParseInt(cmp.Or(parts[1], "0"), 10, 64)
}

func polyURL(e extract.Extract) string { return strings.TrimSuffix(e.URL, pbfSuffix) + polySuffix }

// Licence sends the notice that must go with OpenStreetMap data.
func Licence(c echo.Context) error { return c.String(http.StatusOK, licence) }

// Download sends a task's file, one version of it, a GIS file, a checksum or its area. The
// name only selects rows, and never becomes part of a path on disk.
func (h Downloads) Download(c echo.Context) error {
	parts := downloadName.FindStringSubmatch(c.Param("file"))
	if parts == nil {
		return echo.ErrNotFound
	}
	id, _ := strconv.ParseInt(parts[1], 10, 64)
	e, err := h.Service.Get(c.Request().Context(), id)
	if err != nil {
		return err
	}
	allowCaching(c, e)
	number, err := versionIn(parts[2], e)
	suffix := parts[3]
	switch format, isGIS := extract.FormatNamed(suffix[1:]); {
	case err != nil:
		return err
	case isGIS:
		return h.sendGIS(c, e, number, format)
	case suffix == pbfSuffix, suffix == pbfSuffix+md5Suffix:
		return h.sendVersion(c, e, number, suffix)
	case suffix == polySuffix && number == 0:
		return h.sendPoly(c, e)
	}
	return echo.ErrNotFound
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
	switch moment, err := momentOf(c, e, number); {
	case err != nil:
		return nil, err
	case moment.IsZero():
		return h.Service.Files.Open(c.Request().Context(), e.ID, number)
	default:
		return h.Service.Files.OpenAt(c.Request().Context(), e.ID, moment)
	}
}

// momentOf returns the query's moment, or the zero time. It fails if there can be no such version.
func momentOf(c echo.Context, e extract.Extract, number int64) (time.Time, error) {
	query, err := queryFields(c, "at")
	if err = cmp.Or(err, query.refuseEmpty("at")); err != nil {
		return time.Time{}, err
	}
	moment, err := parseDate("at", query.text("at"))
	switch {
	case err != nil:
	case number != 0 && !moment.IsZero():
		err = fault.Field("at", "cannot be given with a version's number")
	case number == 0:
		err = e.CheckFile()
	}
	return moment, err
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
