package handlers

import (
	"github.com/labstack/echo/v4"

	"freshet/core/ledger"
)

// Demo is the switch of a demo's deployment topic.
type Demo struct {
	TopicOn  func() bool
	SetTopic func(on bool)
}

// SwitchTopic turns the demo's topic on or off, and shows what comes of it.
func (h Ledger) SwitchTopic(c echo.Context) error {
	f, err := bodyFields(c, "on")
	if err != nil {
		return err
	}
	on, err := f.flag("on")
	if err != nil {
		return err
	}
	h.Demo.SetTopic(on)
	if err := h.Outbox.Probe(c.Request().Context(), ledger.DeploymentTopic); err != nil {
		return err
	}
	return h.redirect(c, "/deployments")
}
