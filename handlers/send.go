package handlers

import (
	"io"
	"net/http"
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

func sendImmutable(c echo.Context, file extract.File, contentType string) error {
	setLasting(c, true)
	return sendFile(c, file, contentType, file.Version.Published)
}

// sendFile answers HEAD, ranges and conditions too.
func sendFile(c echo.Context, file extract.File, contentType string, modified time.Time) error {
	c.Response().Header().Set(echo.HeaderContentType, contentType)
	c.Response().Header().Set("ETag", file.Version.ETag())
	http.ServeContent(directResponse{c.Response()}, c.Request(), "", modified, file.File)
	return nil
}

// directResponse lets the kernel copy a file to the connection. Echo's Response
// hides the ReadFrom through which net/http does that.
type directResponse struct{ *echo.Response }

func (r directResponse) ReadFrom(file io.Reader) (int64, error) {
	n, err := io.Copy(r.Writer, file)
	r.Size += n
	return n, err
}
