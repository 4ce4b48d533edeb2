package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"
)

type healthCommand struct {
	ServerConfig `embed:"" group:"Server"`
}

// Run asks the server on this machine, for an image that has no curl.
func (c *healthCommand) Run(ctx context.Context) error {
	address, err := net.ResolveTCPAddr("tcp", c.Listen)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, urlOf(address).String()+"/healthz", http.NoBody)
	if err != nil {
		return err
	}
	reply, err := (&http.Client{Timeout: 5 * time.Second}).Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("the server is not ready: %s", reply.Status)
	}
	return nil
}
