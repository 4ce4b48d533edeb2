package handlers

import (
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/extract"
)

// setLasting tells caches to keep a reply for good, or else to ask each time.
func setLasting(c echo.Context, lasting bool) {
	policy := "no-cache"
	if lasting {
		policy = "public, max-age=31536000, immutable"
	}
	c.Response().Header().Set(echo.HeaderCacheControl, policy)
}

func sendImmutable(c echo.Context, file *extract.File, contentType string) error {
	setLasting(c, true)
	return sendFile(c, file, contentType)
}

// versionHeader names the version that a download is, or that a diff leads to.
const versionHeader = "Freshet-Version"

// sendFile answers HEAD, ranges and conditions too.
func sendFile(c echo.Context, file *extract.File, contentType string) error {
	header, modified := c.Response().Header(), file.Version.LastModified
	header.Set(echo.HeaderContentType, contentType)
	header.Set(versionHeader, strconv.FormatInt(file.Version.Number, 10))
	header.Set("ETag", file.ETag)
	// A date in the future that is not ours would hide every version until then.
	if since, err := http.ParseTime(c.Request().Header.Get(echo.HeaderIfModifiedSince)); err == nil && since.After(modified) && since.After(time.Now()) {
		c.Request().Header.Del(echo.HeaderIfModifiedSince)
	}
	http.ServeContent(directResponse{c.Response()}, c.Request(), "", modified, file)
	return nil
}

// directResponse lets the kernel copy a file to the connection. Echo's Response
// hides the ReadFrom through which net/http does that.
type directResponse struct{ *echo.Response }

func (r directResponse) ReadFrom(from io.Reader) (n int64, err error) {
	defer func() { r.Size += n }()
	if part, ok := from.(*io.LimitedReader); ok {
		if file, ok := part.R.(*extract.File); ok {
			return file.CopyN(r.Writer, part.N)
		}
	}
	return io.Copy(r.Writer, from)
}
