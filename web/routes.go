package web

import (
	"net/http"

	"github.com/labstack/echo/v4"
)

// routes is the table of everything that the server answers.
func (s *Server) routes() {
	s.public(http.MethodGet, "/healthz", health)
	s.public(http.MethodGet, "/signin", s.showSignIn)
	s.public(http.MethodPost, "/signin", s.signIn)
	s.public(http.MethodPost, "/signout", s.signOut)
}

// public adds a route that needs no token.
func (s *Server) public(method, path string, handler echo.HandlerFunc) {
	methods := []string{method}
	if method == http.MethodGet {
		methods = append(methods, http.MethodHead)
	}
	s.echo.Match(methods, path, handler, readBody, s.identify)
}

// guarded adds a route that needs the token, if the server has one. A GET must
// change nothing, because a link on any site can make a signed-in browser send it.
func (s *Server) guarded(method, path string, handler echo.HandlerFunc) {
	s.public(method, path, s.requireAdmin(handler))
}

func health(c echo.Context) error {
	return c.JSON(http.StatusOK, reply{http.StatusOK, "ready"})
}
