// Package remote speaks to the MapColonies services. Manager is the executor that hands jobs
// to a Job Manager and follows them there. Trigger takes Store Trigger's requests, for either executor.
package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/filesync/internal/plan"
	"freshet/core/filesync/internal/syncjob"
	"freshet/core/jobmanager"
	"freshet/core/retry"
)

// Config names a Job Manager, and the types that its workers ask for.
type Config struct {
	URL                   string // if empty, Freshet does the work itself
	CopyJob, CopyTask     string
	DeleteJob, DeleteTask string
}

// Manager is a plan.Executor. It also exists when there is no URL, to refuse the
// jobs that are left from a time when there was one.
type Manager struct {
	client      *jobmanager.Client // nil without a URL
	rows        *syncjob.Rows
	submitter   submitter
	follower    follower
	destination string        // the name of the store that stands for the workers' own
	backoff     retry.Backoff // between the tries of a submission
	lateness    time.Duration // how long after we gave it up a request may still take effect

	// By job id, a channel that is closed once Submit has returned.
	submitting sync.Map
}

// NewManager makes no request.
func NewManager(cfg Config, rows *syncjob.Rows, destination string, backoff retry.Backoff, lateness time.Duration) *Manager {
	var client *jobmanager.Client
	if cfg.URL != "" {
		client = jobmanager.New(cfg.URL)
	}
	return &Manager{
		client: client, rows: rows, submitter: submitter{client, rows, cfg}, follower: follower{client, rows},
		destination: destination, backoff: backoff, lateness: lateness,
	}
}

// Fit gives a plain request what a Job Manager's workers need. They write
// to their own destination, and replace only the first segment of each path.
func (m *Manager) Fit(j *syncjob.Job, spec *syncjob.Spec) error {
	top, _, _ := strings.Cut(j.Path, "/")
	j.Model, _, _ = strings.Cut(j.DestinationPath, "/")
	switch {
	case j.Path == "":
		return fault.Field("path", "must name a folder, since a Job Manager does the copying")
	case j.Model == "" || j.DestinationPath != j.Model+j.Path[len(top):]:
		return fault.Field("destinationPath", "may differ from path only in its first part, since a Job Manager does the copying")
	case j.Destination != m.destination:
		return fault.Field("destination", "cannot be chosen, since a Job Manager's workers have their own")
	}
	spec.Product.Name = fmt.Sprintf("%.*s", maxProductName, j.DestinationPath)
	var err error
	spec.Metadata, err = json.Marshal(spec.Product)
	return err
}

// Submit creates the job at the Job Manager while the caller waits for its id. If the
// caller must be told of an error, the job fails too, and is closed wherever it did arrive.
func (m *Manager) Submit(ctx context.Context, j syncjob.Job, spec syncjob.Spec) (syncjob.Job, error) {
	// A job that stands in the way may have ended there since we last asked.
	if err := m.follower.follow(ctx, syncjob.Conflicting, j.Model, j.Product); err != nil {
		return j, unavailable(err)
	}
	done := make(chan struct{})
	m.submitting.Store(j.ID, done)
	defer m.submitting.Delete(j.ID)
	defer close(done)
	j, err := m.rows.Insert(ctx, j, spec)
	if err != nil {
		return j, err
	}
	ctx = context.WithoutCancel(ctx)
	err = m.backoff.Do(ctx, 3, func(err error) bool { return !syncjob.IsPermanent(err) }, func() error { return m.submitter.submit(ctx, j, spec) })
	if err == nil {
		return m.rows.Load(ctx, j.Number)
	}
	endErr := m.rows.Change(ctx, j.Number, func(tx *db.Tx, j syncjob.Job) error { return m.rows.End(ctx, tx, j, syncjob.Failed, err.Error()) })
	return j, cmp.Or(endErr, unavailable(err))
}

// Run takes a job to the Job Manager, batches and all.
func (m *Manager) Run(ctx context.Context, a *plan.Attempt) error {
	if m.client == nil {
		return syncjob.Failf("the job was meant for a Job Manager, and job-manager-url is no longer set")
	}
	if done, ok := m.submitting.Load(a.Job.ID); ok {
		<-done.(chan struct{})
	}
	h := handover{attempt: a, client: m.client, db: m.rows.DB, submitter: m.submitter, follower: m.follower, lateness: m.lateness}
	return h.run(ctx)
}

// Reopen readies the Job Manager for a retry.
func (m *Manager) Reopen(ctx context.Context, j syncjob.Job) error {
	switch {
	case j.RemoteID == "":
		return nil
	case m.client == nil:
		return fault.New(fault.Conflict, "the job belongs to a Job Manager, and job-manager-url is no longer set")
	case !j.Deletion:
		return unavailable(m.client.Update(ctx, j.RemoteID, jobmanager.Change{Status: string(syncjob.Pending), Reason: new("")}))
	}
	return unavailable(m.client.Reset(ctx, j.RemoteID))
}

// Progress asks the Job Manager afresh, also about jobs that Store Trigger made.
func (m *Manager) Progress(ctx context.Context, id string) (syncjob.Status, int, error) {
	j, err := m.rows.Get(ctx, id)
	unknown := fault.CodeOf(err) == fault.NotFound && uuid.Validate(id) == nil
	if j.RemoteID == "" && !unknown {
		return j.Status, j.Percentage(), err
	}
	remote, remoteErr := m.client.Job(ctx, cmp.Or(j.RemoteID, id))
	return syncjob.Status(remote.Status), remote.Percentage, unavailable(remoteErr)
}

// Follow brings the rows of handed-over jobs up to date.
func (m *Manager) Follow(ctx context.Context) error {
	return m.follower.follow(ctx, `WHERE status IN ($1, $2)`, syncjob.Pending, syncjob.InProgress)
}

// Close tells the Job Manager of a job that ended here.
func (m *Manager) Close(ctx context.Context, ref syncjob.Ref) error {
	j, err := m.rows.Load(ctx, ref.Sync)
	if err != nil || j.Active() || m.client == nil {
		return err
	}
	var spec syncjob.Spec
	if j.RemoteID != "" {
		err = m.follower.close(ctx, j)
	} else if spec, err = m.rows.Spec(ctx, j); err == nil {
		_, err = m.submitter.find(ctx, j, spec) // which has Close run again if it finds the job
	}
	if syncjob.IsPermanent(permanentIfRefused(err)) {
		m.rows.Log.Warn("the Job Manager was not told that a sync ended", "sync", j.ID, "error", err)
		return nil
	}
	return err
}

func permanentIfRefused(err error) error {
	if jobmanager.Final(err) {
		return syncjob.Failf("%w", err)
	}
	return err
}

// unavailable makes an error of the Job Manager fit to show.
func unavailable(err error) error {
	if err == nil || fault.CodeOf(err) != fault.Internal {
		return err
	}
	return fault.New(fault.Unavailable, "%w", err)
}
