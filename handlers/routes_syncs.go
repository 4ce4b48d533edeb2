package handlers

// syncRoutes is the part of the table that concerns syncs.
func syncRoutes(all Overview) []Route {
	syncs := Syncs{all.Site, all.Syncs}
	saved := SavedSyncs{all.Site, syncs}
	none, plain, live := Known{}, Reply{}, Reply{Live: true}
	return []Route{
		{post, "/api/syncs", Admin, syncs.Create, inBody(syncFields...).require("path"), api("Syncs", "Start a sync", syncJSON{})},
		{get, "/api/syncs", Admin, syncs.List, inPagedQuery(syncQueryFields...), api("Syncs", "List the syncs, newest first", []syncJSON{})},
		{get, "/api/syncs/:id", Admin, syncs.Get, inQuery("wait"), api("Syncs", "Get a sync", syncJSON{})},
		{get, "/api/syncs/:id/tasks", Admin, syncs.Tasks, inPagedQuery(), api("Syncs", "List a sync's tasks", []batchJSON{})},
		{get, "/api/syncs/:id/failures", Admin, syncs.Failures, inPagedQuery(), api("Syncs", "List the files that did not arrive", []failureJSON{})},
		{get, "/api/syncs/:id/failures.csv", Admin, syncs.FailuresCSV, none, api("Syncs", "Get that list for a spreadsheet", mediaType("text/csv"))},
		{get, "/api/syncs/:id/changes", Admin, syncs.Changes, inPagedQuery("action"), api("Syncs", "List what a dry run would copy, and what a mirror deletes", []syncChangeJSON{})},
		{get, "/api/syncs/:id/changes.csv", Admin, syncs.ChangesCSV, inQuery("action"), api("Syncs", "Get that list for a spreadsheet", mediaType("text/csv"))},
		{post, "/api/syncs/:id/cancel", Admin, syncs.Cancel, none, api("Syncs", "Abort a sync", syncJSON{})},
		{post, "/api/syncs/:id/retry", Admin, syncs.Retry, inBodyOrQuery("wait"), api("Syncs", "Take up what is left of a sync", syncJSON{})},
		{post, "/api/syncs/:id/again", Admin, syncs.Again, inBodyOrQuery(runFields...), api("Syncs", "Start a new sync with the same settings", syncJSON{})},
		{get, "/api/stores", Admin, syncs.Stores, none, api("Syncs", "List the stores", []storeJSON{})},
		{get, "/api/stores/:name", Admin, syncs.Browse, inQuery("path"), api("Syncs", "List the first entries of a folder", folderJSON{})},

		{post, "/api/saved-syncs", Admin, saved.Create, inBody(savedSyncFields...).require("name", "path"), api("Saved syncs", "Save a sync", savedSyncJSON{})},
		{get, "/api/saved-syncs", Admin, saved.List, none, api("Saved syncs", "List the saved syncs", []savedSyncJSON{})},
		{get, "/api/saved-syncs/:id", Admin, saved.Get, none, api("Saved syncs", "Get a saved sync", savedSyncJSON{})},
		{patch, "/api/saved-syncs/:id", Admin, saved.Change, inBody(savedSyncFields...), api("Saved syncs", "Change a saved sync", savedSyncJSON{})},
		{del, "/api/saved-syncs/:id", Admin, saved.Delete, none, api("Saved syncs", "Delete a saved sync", outcome{})},
		{post, "/api/saved-syncs/:id/run", Admin, saved.Run, inBodyOrQuery(runFields...), api("Saved syncs", "Start a run now", syncJSON{})},

		{post, "/ingestion", Trigger, syncs.Ingest, IngestionFields, api("Store Trigger", "Copy a model", triggeredJSON{}).created()},
		{post, "/jobOperations/ingestion", Trigger, syncs.Ingest, IngestionFields, api("Store Trigger", "Copy a model", triggeredJSON{}).created()},
		{post, "/jobOperations/delete", Trigger, syncs.DeleteModel, DeletionFields, api("Store Trigger", "Delete a model", triggeredJSON{}).created()},
		{get, "/jobStatus/:id", Trigger, syncs.JobStatus, none, api("Store Trigger", "Say how far a job has come", progressJSON{})},

		{get, "/syncs", Admin, syncs.ListPage, none, live},
		{post, "/syncs", Admin, syncs.SubmitNew, inBody(syncFormFields...), plain},
		{get, "/syncs/new", Admin, syncs.NewPage, none, plain},
		{get, "/syncs/:id", Admin, syncs.Page, none, live},
		{post, "/syncs/:id/cancel", Admin, syncs.SubmitCancel, none, plain},
		{post, "/syncs/:id/retry", Admin, syncs.SubmitRetry, none, plain},
		{post, "/syncs/:id/again", Admin, syncs.SubmitAgain, inQuery("dryRun"), plain},

		{post, "/saved-syncs", Admin, saved.SubmitNew, inBody(savedSyncFormFields...), plain},
		{get, "/saved-syncs/new", Admin, saved.NewPage, none, plain},
		{get, "/saved-syncs/:id", Admin, saved.Page, none, live},
		{get, "/saved-syncs/:id/edit", Admin, saved.EditPage, none, plain},
		{post, "/saved-syncs/:id/edit", Admin, saved.SubmitEdit, inBody(savedSyncFormFields...), plain},
		{post, "/saved-syncs/:id/run", Admin, saved.SubmitRun, inQuery("dryRun"), plain},
		{post, "/saved-syncs/:id/delete", Admin, saved.SubmitDelete, none, plain},
	}
}

// The fields of Store Trigger's requests. It lets the rest of a catalog record come along with a deletion.
var (
	IngestionFields = inBody("modelId", "pathToTileset", "modelName", "tilesetFilename", "metadata").require("modelId", "tilesetFilename", "metadata")
	DeletionFields  = Known{Body: deletionNames, Required: deletionNames, AnyInBody: true}

	deletionNames = []string{"modelId", "productId", "productVersion", "productName", "productType", "producerName"}
)
