package web

import (
	"context"
	"fmt"
	"net/http"

	"github.com/labstack/echo/v4"

	"freshet/core/auth"
	"freshet/core/fault"
	"freshet/handlers"
)

// record returns middleware that puts a route's changes in the audit log. The entry is written
// first, so that no crash leaves a change without one, and is taken back if nothing changed.
func (s *Server) record(route handlers.Route) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			if !route.Changes() || route.Reply.OwnAudit || handlers.IsPreview(c) {
				return next(c)
			} else if err := s.guard.rates.takeChange(c, handlers.CallerOf(c)); err != nil {
				return err
			}
			ctx, audit := context.WithoutCancel(c.Request().Context()), s.guard.accounts.Audit
			entry := entryOf(c, handlers.CallerOf(c), route.Method+" "+c.Request().URL.Path, auth.Unknown)
			entry.Details = handlers.AuditDetails(c)
			id, err := audit.Add(ctx, entry)
			if fault.CodeOf(err) == fault.NoSpace { // deleting must work then
				s.log.Warn("the disk is too full for the audit log", "user", entry.UserName, "via", entry.Via, "action", entry.Action, "details", entry.Details)
			} else if err != nil {
				return fmt.Errorf("write the audit log: %w", err)
			}
			// The entry is settled before the reply leaves, so that its caller finds it so.
			c.Response().Before(func() {
				var err error
				if status := c.Response().Status; (status < http.StatusBadRequest || handlers.Made(c)) && c.Get(handlers.UnchangedKey) != true {
					err = audit.Confirm(ctx, id, handlers.AuditDetails(c))
				} else if status < http.StatusInternalServerError {
					err = audit.Discard(ctx, id)
				}
				if err != nil {
					s.log.Warn("an entry of the audit log is left without its outcome", "entry", id, "error", err)
				}
			})
			return next(c)
		}
	}
}

func entryOf(c echo.Context, caller auth.Caller, action string, outcome auth.Outcome) auth.Entry {
	entry := caller.Did(fmt.Sprintf("%.300s", action), outcome)
	entry.Address = fmt.Sprintf("%.60s", c.RealIP())
	return entry
}
