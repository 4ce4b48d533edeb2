package web

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"freshet/core/auth"

	"github.com/labstack/echo/v4"
)

func TestGuessingIsLimitedButRepeatingIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, right := newFixture(t, local, testToken), "Authorization: Bearer "+testToken
		cookie := f.signInWith(testToken)
		for range 3 * maxGuesses {
			f.expect(401, "not the admin token", "GET /test/guarded?apikey=stale", "")
		}
		f.expect(200, "admin", "GET /test/guarded", "", right)
		for n := range maxGuesses - 1 {
			f.expect(401, "", "POST /signin", fmt.Sprint("token=guess", n))
		}
		f.expect(429, "wrong tokens", "GET /test/guarded", "", right)
		f.expect(429, "wrong tokens", "GET /test/guarded", "", right, "X-Forwarded-For: 203.0.113.9")
		f.expect(200, "admin", "GET /test/guarded", "", cookie)
		f.expect(200, "guest", "GET /test/public", "")
		time.Sleep(guessWindow + time.Second)
		f.expect(200, "admin", "GET /test/guarded", "", right)
	})
}

func TestOthersBehindTheSameProxyCannotLockOutTheToken(t *testing.T) {
	long := strings.Repeat("k", longToken)
	for _, test := range []struct {
		token  string
		via    []string
		status int
	}{
		{testToken, []string{"From: 127.0.0.1"}, 200},
		{testToken, []string{"From: 127.0.0.1", "Version: HTTP/1.0"}, 200},
		{testToken, []string{"From: 10.0.0.2", "Version: HTTP/1.0"}, 200},
		{testToken, []string{"From: 10.0.0.2", "X-Real-IP: 203.0.113.9"}, 200},
		{long, []string{"From: 203.0.113.9"}, 200},
		// These addresses are the guesser's own.
		{testToken, []string{"From: 10.0.0.2"}, 429},
		{testToken, []string{"From: 127.0.0.1", "X-Forwarded-For: 203.0.113.9"}, 429},
		{testToken, []string{"From: 203.0.113.9", "Via: 1.1 proxy"}, 429},
	} {
		f := newFixture(t, local, test.token)
		for n := range maxGuesses {
			f.expect(401, "", fmt.Sprint("GET /test/guarded?apikey=", n), "", test.via...)
		}
		f.expect(429, "wrong tokens", "GET /test/guarded?apikey=another", "", test.via...)
		f.expect(test.status, "", "GET /test/guarded?apikey="+test.token, "", test.via...)
	}
}

func TestStrangersShareRoomForLargeBodies(t *testing.T) {
	f, large := newFixture(t, local, testToken), strings.Repeat("x", smallBody+1)
	for range maxLargeBodies - 1 {
		f.guard.largeBodies <- struct{}{}
	}
	for range 2 {
		f.expect(200, "guest", "POST /test/public", large)
	}
	f.guard.largeBodies <- struct{}{}
	f.expect(429, "large requests", "POST /test/public", large)
	f.expect(200, "guest", "POST /test/public", "small")
	f.expect(200, "admin", "POST /test/public", large, "Authorization: Bearer "+testToken)
}

func TestGuestsLeaveSocketsForTheAdmin(t *testing.T) {
	h := &hub{broadcasts: map[view]*broadcast{}, running: true}
	fill := func(caller auth.Caller, page func(int) string) (joined int) {
		for ; ; joined++ {
			if _, _, err := h.join(view{page(joined), caller}, nil); err != nil {
				return joined
			}
		}
	}
	same := func(int) string { return "0" }
	different, alike := fill(auth.Caller{}, strconv.Itoa), fill(auth.Caller{}, same)
	user, admins := fill(auth.Caller{Role: auth.RoleUser, UserID: 1}, strconv.Itoa), fill(auth.Caller{Role: auth.RoleAdmin}, same)
	if different != maxViewsForGuests || different+alike != maxForGuests || user != maxForOneUser || admins != maxSockets-maxForGuests-user {
		t.Errorf("guests got %d and %d, a user %d, and admins %d", different, alike, user, admins)
	}
}

func TestASlowDownloadGoesOnAndAStalledOneIsDropped(t *testing.T) {
	const size = 64 << 20
	f, ended := newFixture(t, local, ""), make(chan error, 1)
	f.timeouts.stall = time.Second
	f.public("/test/large", func(c echo.Context) error {
		c.Response().Header().Set("Content-Length", fmt.Sprint(size))
		_, err := io.CopyN(c.Response().Writer, strings.NewReader(strings.Repeat("x", size)), size)
		ended <- err
		return nil
	})
	address, stop := f.serve()
	defer stop()
	for _, reads := range []bool{true, false} {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		fmt.Fprint(conn, "GET /test/large HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
		// Little more than the pace for three timeouts, and then the rest.
		const part, parts = pace / 8, 30
		for n := 0; reads && n < parts && err == nil; n++ {
			time.Sleep(f.timeouts.stall / 10)
			_, err = io.CopyN(io.Discard, conn, part)
		}
		if reads {
			_, _ = io.Copy(io.Discard, conn) // the handler's error is what counts
		}
		if err := <-ended; errors.Is(err, os.ErrDeadlineExceeded) == reads {
			t.Errorf("a client that reads (%v) ended with %v", reads, err)
		}
	}
}

func TestReadinessIsApartFromLiveness(t *testing.T) {
	f := newFixture(t, local, testToken)
	f.expect(200, `"status":"pass"`, "GET /health/ready", "")
	f.notReady = errors.New("no database")
	for path, status := range map[string]int{"/healthz": 503, "/health/ready": 503, "/health/startup": 503, "/health/live": 200, "/liveness": 200, "/ping": 200} {
		f.expect(status, "", "GET "+path, "")
	}
}
