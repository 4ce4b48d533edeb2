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

// NewJob is the body that creates a job.
type NewJob struct {
	InternalID   string    `json:"internalId,omitempty"`
	ResourceID   string    `json:"resourceId"`
	Version      string    `json:"version"`
	Type         string    `json:"type"`
	Domain       string    `json:"domain"`
	Status       string    `json:"status"`
	Percentage   int       `json:"percentage"`
	ProductName  string    `json:"productName,omitempty"`
	ProductType  string    `json:"productType,omitempty"`
	ProducerName string    `json:"producerName,omitempty"`
	Parameters   any       `json:"parameters"`
	Tasks        []NewTask `json:"tasks,omitempty"`
}

// NewTask is the body that creates a task.
type NewTask struct {
	Type        string `json:"type"`
	Description string `json:"description,omitempty"`
	Status      string `json:"status,omitempty"` // Pending if empty
	Parameters  any    `json:"parameters"`
}

// Job is what the Job Manager knows of a job.
type Job struct {
	ID, ResourceID, Status, Reason         string
	Percentage                             int
	TaskCount, CompletedTasks, FailedTasks int64
	Parameters                             map[string]json.RawMessage
}

// Task is a task without its parameters, which workers overwrite.
type Task struct {
	ID, Description, Status string
	Attempts                int
}

// Query selects jobs.
type Query struct {
	Domain     string   `json:"domain"`
	Types      []string `json:"types"`
	Statuses   []string `json:"statuses,omitempty"`
	InternalID string   `json:"internalId,omitempty"`
}

// Change holds the fields to set. Parameters are replaced whole.
type Change struct {
	Status     string  `json:"status"`
	Reason     *string `json:"reason,omitempty"`
	Parameters any     `json:"parameters,omitempty"`
}

// send is call for a reply that says nothing new.
func (c *Client) send(ctx context.Context, method, path string, body any) error {
	_, err := call[json.RawMessage](ctx, c, method, path, body)
	return err
}

func jobPath(id string) string { return "/jobs/" + url.PathEscape(id) }

// Find returns the matching jobs.
func (c *Client) Find(ctx context.Context, query Query) ([]Job, error) {
	return call[[]Job](ctx, c, http.MethodPost, "/jobs/find", struct {
		Query
		Tasks   bool `json:"shouldReturnTasks"`
		Actions bool `json:"shouldReturnAvailableActions"`
	}{Query: query})
}

// Create adds a job and returns its id.
func (c *Client) Create(ctx context.Context, job NewJob) (string, error) {
	created, err := call[struct{ ID string }](ctx, c, http.MethodPost, "/jobs", job)
	if err == nil && created.ID == "" {
		err = errors.New("the Job Manager's reply names no job")
	}
	return created.ID, err
}

// Job returns one job.
func (c *Client) Job(ctx context.Context, id string) (Job, error) {
	return call[Job](ctx, c, http.MethodGet, jobPath(id)+"?shouldReturnTasks=false", nil)
}

// Update changes a job, whatever its status.
func (c *Client) Update(ctx context.Context, id string, change Change) error {
	return c.send(ctx, http.MethodPut, jobPath(id), change)
}

// Abort ends a job and its pending tasks for good.
func (c *Client) Abort(ctx context.Context, id string) error {
	return c.send(ctx, http.MethodPost, "/tasks/abort/"+url.PathEscape(id), nil)
}

// Reset has a failed job's failed tasks run again.
func (c *Client) Reset(ctx context.Context, id string) error {
	return c.send(ctx, http.MethodPost, jobPath(id)+"/reset", struct{}{})
}

// AddTask adds a task to a job.
func (c *Client) AddTask(ctx context.Context, jobID string, task NewTask) error {
	return c.send(ctx, http.MethodPost, jobPath(jobID)+"/tasks", task)
}

// Tasks returns all of a job's tasks.
func (c *Client) Tasks(ctx context.Context, jobID string) ([]Task, error) {
	return call[[]Task](ctx, c, http.MethodGet, jobPath(jobID)+"/tasks?shouldExcludeParameters=true", nil)
}

// DeleteTask removes a task.
func (c *Client) DeleteTask(ctx context.Context, jobID, taskID string) error {
	return c.send(ctx, http.MethodDelete, jobPath(jobID)+"/tasks/"+url.PathEscape(taskID), nil)
}

// UpdateTask changes a task.
func (c *Client) UpdateTask(ctx context.Context, jobID, taskID string, change Change) error {
	return c.send(ctx, http.MethodPut, jobPath(jobID)+"/tasks/"+url.PathEscape(taskID), change)
}
