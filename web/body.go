package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"

	"github.com/labstack/echo/v4"

	"freshet/core/fault"
	"freshet/handlers"
)

const (
	maxBody = 8 << 20
	bodyKey = "body"

	// Strangers cannot fill the memory: only so many bodies over a size are held at once.
	smallBody, maxLargeBodies = 64 << 10, 16
)

var (
	errBodyTooLarge  = fault.New(fault.TooLarge, "the request body is over the limit of %d MB", maxBody>>20)
	errTooManyBodies = fault.New(fault.TooMany, "too many large requests are under way; send the token in the header, or try again")
)

// readBody takes in the whole body first, because the token may be anywhere in
// it. The handler can read it again.
func (s *Server) readBody(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		r := c.Request()
		if r.ContentLength > maxBody {
			return errBodyTooLarge
		}
		if r.ContentLength < 0 || r.ContentLength > smallBody {
			if role, _ := s.roleOf(c); role == handlers.RoleGuest { // as far as the headers tell
				select {
				case s.largeBodies <- struct{}{}:
					defer func() { <-s.largeBodies }()
				default:
					return errTooManyBodies
				}
			}
		}
		body, err := io.ReadAll(http.MaxBytesReader(c.Response().Writer, r.Body, maxBody))
		if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
			return errBodyTooLarge
		} else if err != nil {
			return fault.New(fault.Invalid, "the request body did not arrive whole")
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		c.Set(bodyKey, body)
		return next(c)
	}
}

// bodyField returns a text field of a form or JSON body, or "". A damaged body
// is for the handler to complain about.
//
// net/http's own parsing will not do: it ignores the body of a DELETE, and
// curl labels JSON as a form unless told otherwise.
func bodyField(c echo.Context, name string) string {
	body, _ := c.Get(bodyKey).([]byte)
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff")))
	if _, params, _ := mime.ParseMediaType(c.Request().Header.Get(echo.HeaderContentType)); params["boundary"] != "" {
		return multipartField(body, params["boundary"], name)
	}
	if bytes.HasPrefix(body, []byte("{")) {
		return jsonField(body, name)
	}
	form, _ := url.ParseQuery(string(body))
	return form.Get(name)
}

func jsonField(body []byte, name string) (value string) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(body, &fields) != nil || json.Unmarshal(fields[name], &value) != nil {
		return ""
	}
	return value
}

func multipartField(body []byte, boundary, name string) string {
	parts := multipart.NewReader(bytes.NewReader(body), boundary)
	for {
		part, err := parts.NextPart()
		if err != nil {
			return ""
		}
		if part.FormName() == name {
			value, _ := io.ReadAll(part)
			return string(value)
		}
	}
}
