package filesync

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/jobmanager"
)

const domain = "3D"

// fitManager gives a plain request what a Job Manager's workers need. They write
// to their own destination, and replace only the first segment of each path.
func (s *Service) fitManager(j *Job, o *order) error {
	top, _, _ := strings.Cut(j.Path, "/")
	j.model, _, _ = strings.Cut(j.DestinationPath, "/")
	switch {
	case j.Path == "":
		return fault.Field("path", "must name a folder, since a Job Manager does the copying")
	case j.model == "" || j.DestinationPath != j.model+j.Path[len(top):]:
		return fault.Field("destinationPath", "may differ from path only in its first part, since a Job Manager does the copying")
	case j.Destination != s.cfg.Destination:
		return fault.Field("destination", "cannot be chosen, since a Job Manager's workers have their own")
	}
	o.Product.Name = fmt.Sprintf("%.*s", maxProductName, j.DestinationPath)
	var err error
	o.Metadata, err = json.Marshal(o.Product)
	return err
}

// remoteJob returns the body with which Store Trigger would create the job, and
// the query by which it looks for a rival.
func (s *Service) remoteJob(j Job, o order) (jobmanager.NewJob, jobmanager.Query) {
	body := jobmanager.NewJob{Domain: domain, ProductName: o.Product.Name, ProductType: o.Product.Type, ProducerName: o.Product.Producer}
	if j.Deletion {
		body.InternalID, body.ResourceID, body.Version = j.model, o.Product.ID, strconv.FormatInt(o.Product.Version, 10)
		body.Type, body.Status, body.Parameters = s.cfg.Manager.DeleteJob, string(InProgress), map[string]any{"modelId": j.model}
		body.Tasks = []jobmanager.NewTask{{Type: s.cfg.Manager.DeleteTask, Parameters: map[string]any{"modelId": j.model, "blockDuplication": true}}}
		return body, jobmanager.Query{Domain: domain, Types: []string{body.Type}, InternalID: j.model}
	}
	body.ResourceID, body.Version, body.Type, body.Status = j.model, "1", s.cfg.Manager.CopyJob, string(Pending)
	body.Parameters = map[string]any{
		"modelId": j.model, "pathToTileset": j.Path, "tilesetFilename": cmp.Or(o.Tileset, "tileset.json"), "metadata": o.Metadata, "filesCount": 0,
	}
	return body, jobmanager.Query{Domain: domain, Types: []string{body.Type}, Statuses: []string{string(Pending), string(InProgress)}}
}

// offer makes one attempt to have the Job Manager hold the job. The row says
// that an offer is out before it goes, so that after a lost reply or a crash the
// job found there is known to be ours and not a rival.
func (s *Service) offer(ctx context.Context, j Job, o order) error {
	if found, err := s.adopt(ctx, j, o); found || err != nil {
		return err
	}
	err := s.change(ctx, j.number, func(tx *db.Tx, current Job) error {
		if j = current; !j.Active() {
			return errSuperseded
		}
		return update(ctx, tx, j, `offered = TRUE`)
	})
	if err != nil {
		return err
	}
	body, _ := s.remoteJob(j, o)
	id, err := s.manager.Create(ctx, body)
	if err == nil {
		return s.saveRemote(context.WithoutCancel(ctx), j, id)
	}
	if j.offered && jobmanager.Status(err) == http.StatusConflict {
		// An earlier offer may have arrived only just now.
		if found, err := s.adopt(ctx, j, o); found || err != nil {
			return err
		}
	} else if jobmanager.Final(err) && !j.offered {
		err = errors.Join(err, s.change(ctx, j.number, func(tx *db.Tx, j Job) error { return update(ctx, tx, j, `offered = FALSE`) }))
	}
	return finalIfRefused(err)
}

// adopt looks for the job at the Job Manager, and fails if a rival is there.
func (s *Service) adopt(ctx context.Context, j Job, o order) (found bool, err error) {
	_, query := s.remoteJob(j, o)
	remotes, err := s.manager.Find(ctx, query)
	if err != nil {
		return false, finalIfRefused(err)
	}
	if j, err = load(ctx, s.db, j.number); err != nil || j.RemoteID != "" {
		return err == nil, err
	}
	var rival error
	for _, remote := range remotes {
		var catalog Product
		_ = json.Unmarshal(remote.Parameters["metadata"], &catalog) // another service's job may have none
		switch sameProduct := catalog.Name == o.Product.Name; {
		case j.offered && (j.Deletion || sameProduct && remote.ResourceID == j.model):
			return true, s.saveRemote(ctx, j, remote.ID)
		case j.Deletion:
			rival = verdict{errDeleted}
		case sameProduct:
			rival = verdict{errProductBusy}
		}
	}
	return false, rival
}

func (s *Service) saveRemote(ctx context.Context, j Job, id string) error {
	return s.change(ctx, j.number, func(tx *db.Tx, j Job) error {
		if !j.Active() {
			if err := s.closings.Enqueue(ctx, tx, ref{j.number}); err != nil {
				return err
			}
		}
		return update(ctx, tx, j, `remote_id = $2`, db.Text(id))
	})
}

func finalIfRefused(err error) error {
	if jobmanager.Final(err) {
		return verdict{err}
	}
	return err
}

func isVerdict(err error) bool {
	_, is := errors.AsType[verdict](err)
	return is
}

// offerNow offers a job while its caller waits. If the caller must be told of a
// failure, the job fails too, and is closed wherever it did arrive.
func (s *Service) offerNow(ctx context.Context, j Job, o order) (Job, error) {
	offerErr := s.persist(ctx, func(err error) bool { return !isVerdict(err) }, func() error { return s.offer(ctx, j, o) })
	if offerErr == nil {
		return load(ctx, s.db, j.number)
	}
	err := s.change(ctx, j.number, func(tx *db.Tx, j Job) error {
		if !j.Active() {
			return nil
		}
		return s.end(ctx, tx, j, Failed, offerErr.Error())
	})
	return Job{}, cmp.Or(err, managerFault(offerErr))
}

// managerFault makes trouble with the Job Manager fit to show.
func managerFault(err error) error {
	if err == nil || fault.CodeOf(err) != fault.Internal {
		return err
	}
	return fault.New(fault.Unavailable, "%w", err)
}
