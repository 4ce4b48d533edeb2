package handlers

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"

	"freshet/core/fault"
	"freshet/core/filesync"
	"freshet/core/filesync/remote"
	"freshet/core/jobmanager"
)

// Store Trigger passes on these statuses of a Job Manager, and makes 500 of the rest.
var passedOn = []int{400, 401, 403, 404, 405, 409, 413, 429}

// triggeredJSON has the id under both spellings that Store Trigger has used.
type triggeredJSON struct {
	ID      string          `json:"jobId"`
	FirstID string          `json:"jobID"`
	Status  filesync.Status `json:"status"`
}

// Ingest takes Store Trigger's request for a copy, in either generation's words.
func (h Syncs) Ingest(c echo.Context) error {
	f, err := bodyFields(c, IngestionFields.Body...)
	if err != nil {
		return err
	}
	if f.text("pathToTileset") == "" {
		f["pathToTileset"] = f["modelName"]
	}
	if err := f.require("modelId", "pathToTileset", "tilesetFilename", "metadata"); err != nil {
		return err
	}
	in := remote.Ingestion{
		ModelID: f.text("modelId"), Folder: f.typed("pathToTileset"), Tileset: f.text("tilesetFilename"), Metadata: json.RawMessage(f.text("metadata")),
	}
	var catalog struct{ ProductName, ProductType, ProducerName string }
	if json.Unmarshal(in.Metadata, &catalog) != nil {
		return fault.Field("metadata", "must be an object whose productName, productType and producerName are strings")
	}
	in.Product = remote.Product{Name: catalog.ProductName, Type: catalog.ProductType, Producer: catalog.ProducerName}
	j, err := h.Service.Trigger.Ingest(c.Request().Context(), in)
	return sendTriggered(c, j, filesync.Pending, err)
}

// DeleteModel takes Store Trigger's request to remove a model.
func (h Syncs) DeleteModel(c echo.Context) error {
	names := DeletionFields.Body
	sent, err := sentFields(c)
	if err != nil {
		return err
	}
	// The rest of a catalog record may come along, and some of its names are near ours.
	f, err := pick(slices.DeleteFunc(sent, func(f field) bool { _, exact := match(f.name, names); return !exact }), names)
	version, versionErr := f.number("productVersion", 0, 0, math.MaxInt32)
	if err := cmp.Or(err, f.require(names...), versionErr); err != nil {
		return err
	}
	j, err := h.Service.Trigger.Delete(c.Request().Context(), f.text("modelId"), remote.Product{
		Name: f.text("productName"), Type: f.text("productType"), Producer: f.text("producerName"), ID: f.text("productId"), Version: int64(version),
	})
	return sendTriggered(c, j, filesync.InProgress, err)
}

type progressJSON struct {
	Percentage int             `json:"percentage"`
	Status     filesync.Status `json:"status"`
}

// JobStatus says how far a job has come.
func (h Syncs) JobStatus(c echo.Context) error {
	status, percentage, err := h.Service.Trigger.Executor.Progress(c.Request().Context(), c.Param("id"))
	if err != nil {
		return triggerError(c, err)
	}
	return c.JSON(http.StatusOK, progressJSON{percentage, status})
}

func sendTriggered(c echo.Context, j filesync.Job, status filesync.Status, err error) error {
	if err != nil {
		return triggerError(c, err)
	}
	id := cmp.Or(j.RemoteID, j.ID)
	return c.JSON(http.StatusCreated, triggeredJSON{id, id, status})
}

func triggerError(c echo.Context, err error) error {
	known, ok := errors.AsType[*fault.Error](err)
	if !ok || known.Code != fault.Unavailable {
		return err
	}
	status := jobmanager.Status(err)
	if !slices.Contains(passedOn, status) {
		status = http.StatusInternalServerError
	}
	return c.JSON(status, outcome{status, known.Error()})
}
