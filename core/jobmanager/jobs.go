package jobmanager

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
)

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
