// Package jobmanager is a client of the MapColonies Job Manager, for a program
// that creates jobs and tasks.
//
// It repeats no request, because creation is not idempotent: after any error
// but a final Refusal the request may have taken effect, and the caller must look.
package jobmanager

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"freshet/core/fetch"
)

const (
	timeout  = time.Minute
	maxReply = 512 << 20 // no route pages, and a job may have a million tasks
)

// Client is safe for concurrent use.
type Client struct {
	base string
	http *http.Client
}

// New returns a client of the Job Manager at a base URL.
func New(baseURL string) *Client {
	return &Client{strings.TrimRight(baseURL, "/"), &http.Client{
		Transport: fetch.NewTransport(100), Timeout: timeout,
		// Following one would turn a POST into a GET, whose 200 would read as success.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Refusal is a reply with a status other than success.
type Refusal struct {
	Status  int
	Message string
}

func (r *Refusal) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("the Job Manager answered %d: %.300s", r.Status, r.Message), ": ")
}

// Status returns the HTTP status behind err, or 0 if there was no reply.
func Status(err error) int {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Status
	}
	return 0
}

// Final reports whether the request had no effect, and would be refused again.
func Final(err error) bool {
	status := Status(err)
	return status > 0 && status < 500 && status != http.StatusRequestTimeout && status != http.StatusTooManyRequests
}

// call sends body, unless it is nil, and decodes the reply as a T.
func call[T any](ctx context.Context, c *Client, method, path string, body any) (result T, err error) {
	var encoded []byte
	if body != nil {
		if encoded, err = json.Marshal(body); err != nil {
			return result, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(encoded))
	if err != nil {
		return result, err
	}
	request.Header.Set("Content-Type", "application/json")
	reply, err := c.http.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return result, fmt.Errorf("reach the Job Manager: %w", failed.Err)
	}
	defer reply.Body.Close()
	decoder := json.NewDecoder(io.LimitReader(reply.Body, maxReply))
	if reply.StatusCode >= http.StatusMultipleChoices {
		var explained struct{ Message string }
		_ = decoder.Decode(&explained) // a proxy's reply has only its status to offer
		return result, &Refusal{reply.StatusCode, explained.Message}
	}
	if err := decoder.Decode(&result); err != nil {
		return result, fmt.Errorf("read the Job Manager's reply to %s %s: %w", method, path, err)
	}
	return result, nil
}
