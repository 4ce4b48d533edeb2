package web

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/labstack/echo/v4"

	"freshet/core/fault"
)

func (f *fixture) failWith(path string, err error) {
	f.public(path, func(c echo.Context) error {
		c.Response().Header().Set("Content-Type", "application/octet-stream")
		c.Response().Header().Set("Content-Disposition", "attachment")
		return err
	})
}

func TestFaultsAreShownAndNotLogged(t *testing.T) {
	for code, status := range map[fault.Code]int{
		fault.Invalid: 400, fault.Unauthorized: 401, fault.Forbidden: 403, fault.NotFound: 404,
		fault.Conflict: 409, fault.TooLarge: 413, fault.NoSpace: 507, fault.Unavailable: 503,
	} {
		f := newFixture(t, local, "")
		f.failWith("/api/test", fmt.Errorf("inner detail: %w", fault.New(code, "name: too long")))
		got := f.call("GET /api/test", "", browser)
		if want := fmt.Sprintf(`{"status":%d,"message":"name: too long"}`+"\n", status); got.Code != status || got.Body.String() != want {
			t.Errorf("got %d %s, want %s", got.Code, got.Body, want)
		}
		if header := got.Header(); header.Get("Content-Type") != "application/json" || header.Get("Content-Disposition") != "" {
			t.Errorf("the headers are %v", header)
		}
		if strings.Contains(f.log.String(), "ERROR") {
			t.Errorf("logged %s", &f.log)
		}
	}
}

func TestOtherErrorsAreLoggedOnceAndHidden(t *testing.T) {
	for name, handler := range map[string]echo.HandlerFunc{
		"error":          func(echo.Context) error { return errors.New("inner detail") },
		"internal fault": func(echo.Context) error { return fault.New(fault.Internal, "inner detail") },
		"Echo's":         func(echo.Context) error { return echo.NewHTTPError(500, "inner detail") },
		"panic":          func(echo.Context) error { panic("inner detail") },
	} {
		f := newFixture(t, local, "")
		f.public("/test/fail", handler)
		got := f.call("GET /test/fail", "")
		if got.Code != 500 || strings.Contains(got.Body.String(), "inner") || strings.Count(f.log.String(), "inner detail") != 1 {
			t.Errorf("%s gave %d %s and logged %s", name, got.Code, got.Body, &f.log)
		}
	}
}

func TestOnlyBrowsersGetPages(t *testing.T) {
	f := newFixture(t, local, testToken)
	f.expect(404, "page: there is nothing at /apiary", "GET /apiary", "", browser)
	f.expect(404, `{"status":404`, "GET /apiary", "", "Accept: */*")
	f.expect(404, `{"status":404`, "GET /api/", "", browser)

	f.pages.Error = func(echo.Context, int, string) error { return errors.New("broken page") }
	f.expect(404, `{"status":404`, "GET /apiary", "", browser)
}

func TestFailureMidReplyBreaksTheConnection(t *testing.T) {
	f := newFixture(t, local, "")
	f.public("/test/half", func(c echo.Context) error {
		fmt.Fprint(c.Response(), "half")
		c.Response().Flush()
		return errors.New("inner detail")
	})
	address, stop := f.serve()
	body, err := f.download(address, "/test/half")()
	stop()
	if body != "half" || err == nil || strings.Count(f.log.String(), "inner detail") != 1 {
		t.Errorf("got %q, %v and logged %s", body, err, &f.log)
	}
}
