package web

import (
	"errors"
	"io"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/labstack/echo/v4"

	"freshet/handlers"
)

func TestOnlyTheAdminMayUploadAndOnlyAFewAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit, unknown = maxBody + 100, -1
		f, upload := newFixture(t, local, testToken), strings.Repeat("x", limit)
		f.add(handlers.Route{
			Method: "POST", Path: "/test/upload", Access: handlers.Admin, Fields: handlers.Known{AnyInBody: true, MaxBody: limit},
			Handler: func(c echo.Context) error { return c.NoContent(200) },
		})
		// A refusal that came after reading this body would be a 400.
		unread := iotest.ErrReader(errors.New("the body was read"))
		expect := func(status int, path, token string, length int64, body io.Reader) {
			t.Helper()
			request, reply := httptest.NewRequestWithContext(t.Context(), "POST", local+path, body), httptest.NewRecorder()
			request.ContentLength = length
			if token != "" {
				request.Header.Set("Authorization", "Bearer "+token)
			}
			if f.ServeHTTP(reply, request); reply.Code != status {
				t.Errorf("%s with %d bytes: got %d %s, want %d", path, length, reply.Code, reply.Body, status)
			}
		}
		expect(401, "/test/upload", "", limit, unread)
		expect(401, "/test/upload", "wrong", limit, unread)
		expect(401, "/test/upload", "", unknown, io.MultiReader(strings.NewReader(upload), unread))
		expect(413, "/test/guarded", testToken, limit, unread)
		expect(413, "/test/upload", testToken, limit+1, unread)
		expect(413, "/test/upload", testToken, unknown, strings.NewReader(upload+"x"))
		for range maxUploads - 1 {
			f.guard.uploads <- struct{}{}
		}
		expect(200, "/test/upload", testToken, unknown, strings.NewReader(upload))
		expect(200, "/test/upload", testToken, limit, strings.NewReader(upload))
		f.guard.uploads <- struct{}{}
		expect(429, "/test/upload", testToken, limit, unread)
		expect(200, "/test/upload", testToken, unknown, strings.NewReader("small"))
	})
}
