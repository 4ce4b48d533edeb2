package handlers

import (
	"cmp"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/extract"
	"freshet/core/fault"
	"freshet/core/osm/export"
	"freshet/core/osm/filter"
)

const retryAfterSeconds = "10"

// GDAL reads a file in many ranges and never looks at their ETags, so at a permanent URL
// it would mix versions. It keeps to the target of a redirect only if that looks like a signed S3
// URL, and only until the URL expires. The signature's place holds the tag of the file.
const (
	pinField = "X-Amz-Signature"
	pinLife  = 10 * 365 * 24 * time.Hour
)

// resolveGIS finds the file that a query means, of the version with a number unless that is 0.
func resolveGIS(c echo.Context, service *extract.Service, e extract.Extract, number int64, format export.Format) (extract.GISSpec, error) {
	query, err := queryFields(c, "theme")
	if err != nil {
		return extract.GISSpec{}, err
	}
	request := extract.GISRequest{Format: format, Number: number}
	if request.Themes, err = filter.ParseThemes(query.text("theme")); err != nil {
		return extract.GISSpec{}, fault.Field("theme", "%w", err)
	}
	if request.Moment, err = momentOf(c, e, number); err != nil {
		return extract.GISSpec{}, err
	}
	return service.GIS.Resolve(c.Request().Context(), e, request)
}

// sendGIS waits until the file is made, unless the request can be answered without it.
func (h Downloads) sendGIS(c echo.Context, e extract.Extract, number int64, format export.Format) error {
	spec, err := resolveGIS(c, h.Service, e, number, format)
	if err != nil {
		return err
	}
	if pin := c.QueryParam(pinField); pin != "" && pin != spec.Tag() {
		return fault.New(fault.NotFound, "this file has been replaced; open %s again", extract.GISURL(e.URL, format))
	}
	header, address := c.Response().Header(), extract.GISVersionURL(e, spec.Version.Number, format, spec.Themes)
	if isGDALReadingRanges(c.Request()) && c.QueryParam(pinField) == "" && number == 0 {
		header.Set(echo.HeaderCacheControl, "no-store")
		return c.Redirect(http.StatusFound, pinned(address, spec.Tag()))
	}
	setLasting(c, number != 0)
	describeVersion(c, spec.Version, `"`+spec.Tag()+`"`, format.ContentType())
	if answerConditions(c, spec.Version.LastModified) {
		return nil
	}
	file, err := h.Service.GIS.Open(c.Request().Context(), spec)
	if err != nil {
		return adviseRetry(c, err)
	}
	defer file.Close()
	if number == 0 {
		header.Set("Content-Location", address)
	}
	name := strings.Join(append([]string{strings.TrimSuffix(c.Param("file"), format.Ending())}, spec.Themes...), "-") + format.Ending()
	header.Set(echo.HeaderContentDisposition, mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	http.ServeContent(directResponse{c.Response()}, c.Request(), "", spec.Version.LastModified, file.File)
	return nil
}

// isGDALReadingRanges knows GDAL before 3.7 as a libcurl that gives no name.
func isGDALReadingRanges(r *http.Request) bool {
	agent := r.UserAgent()
	isGDAL := strings.Contains(agent, "GDAL") || strings.Contains(agent, "QGIS") || agent == "" && r.Header.Get(echo.HeaderAccept) == "*/*"
	return isGDAL && (r.Method == http.MethodHead || r.Header.Get("Range") != "")
}

func pinned(address, tag string) string {
	separator := "?"
	if strings.Contains(address, "?") {
		separator = "&"
	}
	return fmt.Sprintf("%s%sExpires=%d&%s=%s", address, separator, time.Now().Add(pinLife).Unix(), pinField, url.QueryEscape(tag))
}

// adviseRetry tells a caller who was turned away when to come back.
func adviseRetry(c echo.Context, err error) error {
	if code := fault.CodeOf(err); code == fault.Unavailable || code == fault.TooMany {
		c.Response().Header().Set(echo.HeaderRetryAfter, retryAfterSeconds)
	}
	return err
}

// gisInPath is resolveGIS for the routes that have a task's id in the path, and perhaps a version in the query.
func gisInPath(c echo.Context, service *extract.Service, format export.Format) (e extract.Extract, spec extract.GISSpec, err error) {
	if e, err = extractInPath(c, service); err != nil {
		return e, spec, err
	}
	query, err := queryFields(c, "version")
	number, numberErr := query.id("version")
	if err = cmp.Or(err, numberErr); err == nil {
		spec, err = resolveGIS(c, service, e, number, format)
	}
	return e, spec, err
}
