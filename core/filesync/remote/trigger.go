package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/filesync/internal/listing"
	"freshet/core/filesync/internal/plan"
	"freshet/core/filesync/internal/syncjob"
	"freshet/core/store"
)

const maxProductName, maxModelID = 120, 255

// Trigger turns Store Trigger's requests into jobs between the default stores.
type Trigger struct {
	Executor  plan.Executor
	Rows      *syncjob.Rows
	Stores    *syncjob.Stores
	Defaults  syncjob.Job // what a copy has unless its request says otherwise
	Blacklist []string    // extensions that an ingestion leaves out
}

// Product is a model's entry in the catalog.
type Product = syncjob.Product

// Ingestion is Store Trigger's request to copy a model between the default stores.
type Ingestion struct {
	ModelID, Folder, Tileset string
	Product                  Product
	Metadata                 json.RawMessage
}

// Ingest starts a copy whose destination is the folder with its first segment
// replaced by the model's id.
func (t Trigger) Ingest(ctx context.Context, in Ingestion) (syncjob.Job, error) {
	folder, folderErr := t.Stores.Resolve(ctx, "pathToTileset", t.Defaults.Source, in.Folder)
	tileset, tilesetErr := listing.ParsePath("tilesetFilename", in.Tileset)
	if err := cmp.Or(checkModelID(in.ModelID), folderErr, tilesetErr, checkProduct(in.Product)); err != nil {
		return syncjob.Job{}, err
	}
	if folder == "" {
		return syncjob.Job{}, fault.Field("pathToTileset", "must name a folder")
	}
	top, _, _ := strings.Cut(folder, "/")
	j := t.Defaults
	j.ID, j.Path, j.Model, j.Product = uuid.NewString(), folder, in.ModelID, in.Product.Name
	var err error
	j.DestinationPath, err = listing.ParsePath("destinationPath", in.ModelID+folder[len(top):])
	if err := cmp.Or(err, t.Stores.CheckEnds(j, store.Store.URL)); err != nil {
		return syncjob.Job{}, err
	}
	return t.Executor.Submit(ctx, j, syncjob.Spec{Filter: listing.Filter{Blacklist: t.Blacklist}, Tileset: tileset, Product: in.Product, Metadata: in.Metadata})
}

// Delete starts the removal of a model from the default destination.
func (t Trigger) Delete(ctx context.Context, modelID string, product Product) (syncjob.Job, error) {
	if _, err := uuid.Parse(modelID); err != nil || len(modelID) != len(uuid.Nil.String()) {
		return syncjob.Job{}, fault.Field("modelId", "must be a UUID, not %.60q", modelID)
	}
	j := syncjob.Job{
		ID: uuid.NewString(), Deletion: true, External: t.Defaults.External,
		Destination: t.Defaults.Destination, DestinationPath: modelID, Model: modelID, BatchSize: 1, MaxConcurrency: 1,
	}
	if err := cmp.Or(checkProduct(product), t.Stores.CheckEnds(j, store.Store.URL)); err != nil {
		return syncjob.Job{}, err
	}
	last, err := syncjob.Select(ctx, t.Rows.DB, `WHERE model = $1 ORDER BY number DESC LIMIT 1`, modelID)
	if err != nil {
		return syncjob.Job{}, err
	}
	if len(last) > 0 && last[0].Deletion && last[0].Status == syncjob.Completed {
		return syncjob.Job{}, syncjob.ErrDeleted
	}
	return t.Executor.Submit(ctx, j, syncjob.Spec{Product: product})
}

func checkModelID(id string) error {
	if len(id) > maxModelID || !utf8.ValidString(id) || strings.Contains(id, "/") || store.CheckPath(id) != nil {
		return fault.Field("modelId", "must be the name of one folder, such as a UUID; %.60q is not", id)
	}
	return nil
}

func checkProduct(p Product) error {
	if p.Name == "" || utf8.RuneCountInString(p.Name) > maxProductName || db.Text(p.Name) != p.Name {
		return fault.Field("productName", "must be text of 1 to %d characters", maxProductName)
	}
	return nil
}
