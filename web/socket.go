package web

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/gorilla/websocket"
	"github.com/labstack/echo/v4"

	"freshet/core/auth"
	"freshet/core/fault"
	"freshet/handlers"
)

const (
	heartbeat   = 10 * time.Second
	pongTimeout = 3 * heartbeat
	accessCheck = time.Second
	maxPagePath = 2000
)

var (
	errSignedOut = errors.New("signed out")
	errNotLive   = fault.New(fault.Conflict, "that page is not a live one")
)

var upgrader = websocket.Upgrader{
	EnableCompression: true, ReadBufferSize: 256, WriteBufferPool: &sync.Pool{},
	CheckOrigin: func(*http.Request) bool { return true }, // the route's access rule has checked it
}

// viewKey holds, in the context of a request that the hub makes, its view.
type viewKey struct{}

// sockets serves the websockets of live pages.
type sockets struct {
	guard *guard
	hub   *hub
}

// serve sends the page that the query names, whole, and again whenever it has
// changed. An empty message says that nothing has.
func (s sockets) serve(c echo.Context) error {
	r := c.Request()
	v := view{localPage(c.QueryParam("page")), handlers.CallerOf(c)}
	if len(v.page) > maxPagePath || !websocket.IsWebSocketUpgrade(r) {
		return fault.New(fault.Invalid, "this is a websocket, whose parameter page is a path such as /tasks")
	}
	if v.caller.IsGuest() && c.QueryParam("signedIn") == "true" {
		// The session ended while the page had no socket. A script cannot see why a handshake is refused.
		if conn, err := upgrader.Upgrade(c.Response(), r, nil); err == nil {
			defer conn.Close()
			saySignedOut(conn)
		}
		return nil
	}
	status, html := s.hub.render(r.Context(), v)
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		if !v.caller.IsGuest() {
			return errNotAdmin
		}
		return s.guard.refuseGuest(c)
	case http.StatusConflict:
		return errNotLive
	}
	pages, leave, err := s.hub.join(v, html)
	if err != nil {
		return err
	}
	defer leave()
	conn, err := upgrader.Upgrade(c.Response(), r, nil)
	if err != nil {
		return nil // it has answered
	}
	defer conn.Close()
	ctx, cancel := context.WithCancel(r.Context())
	go func() { awaitClose(conn); cancel() }()
	err = send(ctx, conn, pages, func() error { return s.checkCaller(c, v.caller) })
	if errors.Is(err, errSignedOut) {
		saySignedOut(conn)
	}
	return nil
}

// saySignedOut sends the code on which the page's script stops reconnecting. The write
// fails only if the browser has left.
func saySignedOut(conn *websocket.Conn) {
	_ = conn.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.ClosePolicyViolation, errSignedOut.Error()))
}

// checkCaller fails once the session, token, key or link with which a socket was opened has
// ended, or has other rights. It asks the database, so a change on any node counts.
func (s sockets) checkCaller(c echo.Context, opened auth.Caller) error {
	if opened == (auth.Caller{}) || opened.Via == auth.ViaLoopback {
		return nil
	}
	caller, err := s.guard.callerOf(c)
	if caller != opened && (err == nil || fault.CodeOf(err) == fault.NotFound) {
		return errSignedOut
	}
	return err
}

// awaitClose returns once the browser has left, or has stopped answering pings.
func awaitClose(conn *websocket.Conn) {
	extend := func(string) error { return conn.SetReadDeadline(time.Now().Add(pongTimeout)) }
	conn.SetReadLimit(256)
	conn.SetPongHandler(extend)
	for err := extend(""); err == nil; {
		_, _, err = conn.ReadMessage()
	}
}

func send(ctx context.Context, conn *websocket.Conn, pages subscriber, checkAccess func() error) (err error) {
	beats, checks := time.Tick(heartbeat), time.Tick(accessCheck)
	for err == nil {
		select {
		case <-ctx.Done():
			return conn.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseGoingAway, ""))
		case page := <-pages:
			if err = checkAccess(); err == nil {
				err = conn.WritePreparedMessage(page)
			}
		case <-checks:
			err = checkAccess()
		case <-beats:
			// A script cannot see pings, and needs its own sign of life.
			if err = conn.WriteMessage(websocket.PingMessage, nil); err == nil {
				err = conn.WriteMessage(websocket.TextMessage, nil)
			}
		}
	}
	return err
}

// renderView asks for a page as a browser would, so that the same rules apply.
func (s *Server) renderView(ctx context.Context, v view) (int, []byte) {
	r, err := http.NewRequestWithContext(context.WithValue(ctx, viewKey{}, v), http.MethodGet, "http://localhost"+v.page, http.NoBody)
	if err != nil {
		return http.StatusConflict, nil
	}
	r.Header.Set(echo.HeaderAccept, echo.MIMETextHTML)
	reply := &bufferedReply{header: http.Header{}}
	defer func() {
		if cause := recover(); cause != nil && cause != http.ErrAbortHandler { //nolint:errorlint // net/http compares it so
			panic(cause)
		}
	}()
	s.ServeHTTP(reply, r)
	return reply.status, reply.Bytes()
}

// bufferedReply is a reply kept in memory.
type bufferedReply struct {
	bytes.Buffer
	header http.Header
	status int
}

func (b *bufferedReply) Header() http.Header    { return b.header }
func (b *bufferedReply) WriteHeader(status int) { b.status = status }
