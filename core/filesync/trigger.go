package filesync

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/store"
)

const maxProductName, maxModelID = 120, 255

// Callers match these two messages, which are Store Trigger's.
var (
	errProductBusy = fault.New(fault.Invalid, "Job Validation Failed")
	errDeleted     = fault.New(fault.Invalid, "Delete Job Validation Failed")
)

func modelBusy(j Job) error {
	return fault.New(fault.Conflict, "another job for the model %q has not ended", j.model)
}

// Product is a model's entry in the catalog.
type Product struct {
	Name     string `json:"productName"`
	Type     string `json:"productType,omitempty"`
	Producer string `json:"producerName,omitempty"`
	ID       string `json:"productId,omitempty"`
	Version  int64  `json:"productVersion,omitempty"`
}

// Ingestion is Store Trigger's request to copy a model between the default stores.
type Ingestion struct {
	ModelID, Folder, Tileset string
	Product                  Product
	Metadata                 json.RawMessage
}

// Ingest starts a copy whose destination is the folder with its first segment
// replaced by the model's id.
func (s *Service) Ingest(ctx context.Context, in Ingestion) (Job, error) {
	folder, folderErr := parsePath("pathToTileset", in.Folder)
	tileset, tilesetErr := parsePath("tilesetFilename", in.Tileset)
	if err := cmp.Or(checkModelID(in.ModelID), folderErr, tilesetErr, in.Product.check()); err != nil {
		return Job{}, err
	}
	if folder == "" {
		return Job{}, fault.Field("pathToTileset", "must name a folder")
	}
	top, _, _ := strings.Cut(folder, "/")
	j, o, err := s.prepare(Request{Path: folder, DestinationPath: in.ModelID + folder[len(top):]})
	if err != nil {
		return Job{}, err
	}
	j.model, j.product = in.ModelID, in.Product.Name
	o.Tileset, o.Blacklist, o.Product, o.Metadata = tileset, s.cfg.Blacklist, in.Product, in.Metadata
	return s.trigger(ctx, j, o)
}

// Delete starts the removal of a model from the default destination.
func (s *Service) Delete(ctx context.Context, modelID string, product Product) (Job, error) {
	if _, err := uuid.Parse(modelID); err != nil || len(modelID) != len(uuid.Nil.String()) {
		return Job{}, fault.Field("modelId", "must be a UUID, not %.60q", modelID)
	}
	j := Job{
		ID: uuid.NewString(), Deletion: true, Status: InProgress, stage: copying, external: s.manager != nil,
		Destination: s.cfg.Destination, DestinationPath: modelID, model: modelID, BatchSize: 1, MaxConcurrency: 1,
	}
	j.Batches.Total = 1
	if err := cmp.Or(product.check(), s.checkEnds(j, store.Store.URL)); err != nil {
		return Job{}, err
	}
	last, err := db.AllFunc(ctx, s.db, scanJob, selectJobs+`WHERE model = $1 ORDER BY number DESC LIMIT 1`, modelID)
	if err != nil {
		return Job{}, err
	}
	if len(last) > 0 && last[0].Deletion && last[0].Status == Completed {
		return Job{}, errDeleted
	}
	return s.trigger(ctx, j, order{Product: product})
}

func checkModelID(id string) error {
	if len(id) > maxModelID || !utf8.ValidString(id) || strings.Contains(id, "/") || store.CheckPath(id) != nil {
		return fault.Field("modelId", "must be the name of one folder, such as a UUID; %.60q is not", id)
	}
	return nil
}

func (p Product) check() error {
	if p.Name == "" || utf8.RuneCountInString(p.Name) > maxProductName || db.Text(p.Name) != p.Name {
		return fault.Field("productName", "must be text of 1 to %d characters", maxProductName)
	}
	return nil
}

// trigger records a job. A Job Manager's id is what the caller will go by, so it
// is asked for before the reply.
func (s *Service) trigger(ctx context.Context, j Job, o order) (Job, error) {
	if !j.external {
		return s.record(ctx, j, o)
	}
	if err := s.followRivals(ctx, j); err != nil {
		return Job{}, err
	}
	done := make(chan struct{})
	s.offering.Store(j.ID, done)
	defer func() {
		close(done)
		s.offering.Delete(j.ID)
	}()
	recorded, err := s.record(ctx, j, o)
	if err != nil {
		return Job{}, err
	}
	return s.offerNow(context.WithoutCancel(ctx), recorded, o)
}

const whereRival = `WHERE ended_at IS NULL AND (model = $1 AND model <> '' OR product = $2 AND product <> '')`

// checkRivals words the refusal that the unique indexes would give.
func checkRivals(ctx context.Context, q db.Querier, j Job) error {
	rivals, err := db.AllFunc(ctx, q, scanJob, selectJobs+whereRival, j.model, j.product)
	if err != nil || len(rivals) == 0 {
		return err
	}
	for _, rival := range rivals {
		if j.product != "" && rival.product == j.product {
			return errProductBusy
		} else if j.Deletion && rival.Deletion {
			return errDeleted
		}
	}
	return modelBusy(j)
}

func (p *plan) delete(ctx context.Context) error {
	_, to, err := p.ends(p.job)
	if err == nil {
		err = p.persist(ctx, store.Transient, func() error { return to.RemoveAll(ctx, p.job.DestinationPath) })
	}
	if err != nil {
		return failf("the model could not be deleted: %w", err)
	}
	return p.step(ctx, func(tx *db.Tx, j Job) error {
		j.Batches.Done = 1
		if err := update(ctx, tx, j, `batches_done = 1`); err != nil {
			return err
		}
		return p.end(ctx, tx, j, Completed, "")
	})
}
