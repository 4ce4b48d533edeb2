package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"

	"freshet/core/db"
	"freshet/core/filesync/internal/syncjob"
	"freshet/core/jobmanager"
)

const domain = "3D"

// submitter creates jobs at the Job Manager, each at most once.
type submitter struct {
	client *jobmanager.Client
	rows   *syncjob.Rows
	types  Config
}

// remoteJob returns the body with which Store Trigger would create the job, and
// the query by which it looks for a conflicting one.
func (s submitter) remoteJob(j syncjob.Job, spec syncjob.Spec) (jobmanager.NewJob, jobmanager.Query) {
	body := jobmanager.NewJob{Domain: domain, ProductName: spec.Product.Name, ProductType: spec.Product.Type, ProducerName: spec.Product.Producer}
	if j.Deletion {
		body.InternalID, body.ResourceID, body.Version = j.Model, spec.Product.ID, strconv.FormatInt(spec.Product.Version, 10)
		body.Type, body.Status, body.Parameters = s.types.DeleteJob, string(syncjob.InProgress), map[string]any{"modelId": j.Model}
		body.Tasks = []jobmanager.NewTask{{Type: s.types.DeleteTask, Parameters: map[string]any{"modelId": j.Model, "blockDuplication": true}}}
		return body, jobmanager.Query{Domain: domain, Types: []string{body.Type}, InternalID: j.Model}
	}
	body.ResourceID, body.Version, body.Type, body.Status = j.Model, "1", s.types.CopyJob, string(syncjob.Pending)
	body.Parameters = map[string]any{
		"modelId": j.Model, "pathToTileset": j.Path, "tilesetFilename": cmp.Or(spec.Tileset, "tileset.json"), "metadata": spec.Metadata, "filesCount": 0,
	}
	return body, jobmanager.Query{Domain: domain, Types: []string{body.Type}, Statuses: []string{string(syncjob.Pending), string(syncjob.InProgress)}}
}

// submit makes one try to have the Job Manager hold the job. The row is marked as
// submitted before the request goes, so that after a lost reply or a crash the
// job found there is known to be ours and not a conflicting one.
func (s submitter) submit(ctx context.Context, j syncjob.Job, spec syncjob.Spec) error {
	if found, err := s.find(ctx, j, spec); found || err != nil {
		return err
	}
	err := s.rows.Change(ctx, j.Number, func(tx *db.Tx, current syncjob.Job) error {
		if j = current; !j.Active() {
			return syncjob.ErrSuperseded
		}
		return syncjob.Update(ctx, tx, j, `offered = TRUE`)
	})
	if err != nil {
		return err
	}
	body, _ := s.remoteJob(j, spec)
	id, err := s.client.Create(ctx, body)
	if err == nil {
		return s.saveID(context.WithoutCancel(ctx), j, id)
	}
	if j.Submitted && jobmanager.Status(err) == http.StatusConflict {
		// An earlier request may have arrived only just now.
		if found, err := s.find(ctx, j, spec); found || err != nil {
			return err
		}
	} else if jobmanager.Final(err) && !j.Submitted {
		err = errors.Join(err, s.rows.Change(ctx, j.Number, func(tx *db.Tx, j syncjob.Job) error { return syncjob.Update(ctx, tx, j, `offered = FALSE`) }))
	}
	return permanentIfRefused(err)
}

// find looks for the job at the Job Manager and saves its id. It fails if a conflicting job is there.
func (s submitter) find(ctx context.Context, j syncjob.Job, spec syncjob.Spec) (found bool, err error) {
	_, query := s.remoteJob(j, spec)
	remotes, err := s.client.Find(ctx, query)
	if err != nil {
		return false, permanentIfRefused(err)
	}
	if j, err = s.rows.Load(ctx, j.Number); err != nil || j.RemoteID != "" {
		return err == nil, err
	}
	var conflict error
	for _, remote := range remotes {
		var catalog syncjob.Product
		_ = json.Unmarshal(remote.Parameters["metadata"], &catalog) // another service's job may have none
		switch sameProduct := catalog.Name == spec.Product.Name; {
		case j.Submitted && (j.Deletion || sameProduct && remote.ResourceID == j.Model):
			return true, s.saveID(ctx, j, remote.ID)
		case j.Deletion:
			conflict = syncjob.Failf("%w", syncjob.ErrDeleted)
		case sameProduct:
			conflict = syncjob.Failf("%w", syncjob.ErrProductBusy)
		}
	}
	return false, conflict
}

func (s submitter) saveID(ctx context.Context, j syncjob.Job, id string) error {
	return s.rows.Change(ctx, j.Number, func(tx *db.Tx, j syncjob.Job) error {
		if !j.Active() {
			if err := s.rows.Closings.Enqueue(ctx, tx, syncjob.Ref{Sync: j.Number}); err != nil {
				return err
			}
		}
		return syncjob.Update(ctx, tx, j, `remote_id = $2`, db.Text(id))
	})
}
