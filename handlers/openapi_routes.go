package handlers

// operation describes a JSON route. Its fields are those of the body, or for a GET
// of the query; one that ends in ! is required. Its reply is a value of the type sent.
type operation struct {
	route, summary, fields string
	reply                  any
}

// mediaType is the reply of a route that sends a file.
type mediaType string

type operationGroup struct {
	name       string
	public     string // the routes that need no token start with this
	operations []operation
}

const paging = " limit offset"

var operations = []operationGroup{
	{"Tasks", "GET /api/", []operation{
		{"POST /api/tasks", "Add a task", "name! coverage! strategy updateInterval expirationDate paused store sources", taskJSON{}},
		{"GET /api/tasks", "List the tasks", "id name", []taskJSON{}},
		{"GET /api/tasks/{id}", "Get a task as an array of one; the id may also be id=2 or name=town", "", []taskJSON{}},
		{"PATCH /api/tasks/{id}", "Change a task", "coverage strategy updateInterval expirationDate paused store sources", taskJSON{}},
		{"POST /api/tasks/{id}/update", "Have a task ask the feed at once", "", taskJSON{}},
		{"DELETE /api/tasks/{id}", "Delete a task", "", outcome{}},
		{"DELETE /api/tasks", "Delete a task", "id!", outcome{}},
		{"GET /api/tasks/{id}/versions", "List a task's versions, newest first", paging, []versionJSON{}},
		{"GET /api/taskstats", "List the times of builds and updates, newest first", "taskID" + paging, []runJSON{}},
		{"GET /api/areas", "Get simplified outlines as GeoJSON", "id", collectionJSON{}},
		{"GET /api/regions", "Search Geofabrik's regions", "q", []regionJSON{}},
	}},
	{"Feeds", "GET /replication/", []operation{
		{"GET /replication/{id}/changes.osc.gz", "Get a task's diffs after a version as one; the header " + versionHeader + " names the version that it leads to", "from!", mediaType(diffType)},
	}},
	{"Estimates", "", []operation{
		{"GET /api/estimate", "Say what an area would download", "coverage! sources", estimateJSON{}},
		{"POST /api/estimate", "Say what an area would download", "coverage! sources", estimateJSON{}},
	}},
	{"Syncs", "", []operation{
		{"POST /api/syncs", "Start a sync", "path! source modelType destination destinationPath paths include exclude batchNumber maxConcurrency dryRun", syncJSON{}},
		{"GET /api/syncs", "List the syncs, newest first", "status" + paging, []syncJSON{}},
		{"GET /api/syncs/{id}", "Get a sync", "", syncJSON{}},
		{"GET /api/syncs/{id}/tasks", "List a sync's tasks", paging, []batchJSON{}},
		{"GET /api/syncs/{id}/failures", "List the files that did not arrive", paging, []failureJSON{}},
		{"POST /api/syncs/{id}/cancel", "Abort a sync", "", syncJSON{}},
		{"POST /api/syncs/{id}/retry", "Take up what is left of a sync", "", syncJSON{}},
		{"GET /api/stores", "List the stores", "", []storeJSON{}},
		{"GET /api/stores/{name}", "List the first entries of a folder", "path", folderJSON{}},
	}},
	{"Store Trigger", "", []operation{
		{"POST /ingestion", "Copy a model", "modelId! pathToTileset modelName tilesetFilename! metadata!", triggeredJSON{}},
		{"POST /jobOperations/ingestion", "Copy a model", "modelId! pathToTileset modelName tilesetFilename! metadata!", triggeredJSON{}},
		{"POST /jobOperations/delete", "Delete a model", "modelId! productId! productVersion! productName! productType! producerName!", triggeredJSON{}},
		{"GET /jobStatus/{id}", "Say how far a job has come", "", progressJSON{}},
	}},
	{"Ledger", "", []operation{
		{"GET /api/deployments/summary", "Count the ledger", "", summaryJSON{}},
		{"GET /api/deployments", "List deployments, newest first", "state type q before" + paging, []deploymentJSON{}},
		{"GET /api/deployments/{id}", "Get a deployment with its history", "", detailJSON{}},
		{"POST /api/deployments/{id}/replay", "Try or publish a deployment again", "seen", detailJSON{}},
		{"POST /api/deployments/replay", "Try every parked deployment again", "", replayedJSON{}},
		{"GET /api/catalysts", "Say how each catalyst is doing", "", []catalystJSON{}},
		{"GET /api/destinations", "Say how each destination is doing", "", []destinationJSON{}},
		{"GET /api/destinations/{name}/parked", "List a destination's parked messages", paging, []deliveryJSON{}},
		{"POST /api/destinations/{name}/retry", "Probe a destination, and replay its parked announcements", "", replayedJSON{}},
	}},
	{"Operations", "GET /", []operation{
		{"GET /healthz", "Say whether this node is ready", "", outcome{}},
		{"GET /liveness", "Say that this node is alive", "", outcome{}},
		{"GET /api/openapi.json", "Get this document", "", map[string]any{}},
	}},
	{"Nodes", "", []operation{
		{"GET /api/nodes", "List the nodes, the leader first", "", []nodeJSON{}},
	}},
}

// requestFields gives a field's meaning, and a value of its type if that is not text.
var requestFields = map[string]struct {
	help string
	kind any
}{
	"name":            {"A task's name: up to 100 letters, digits and _", nil},
	"sources":         {"Geofabrik regions to cut from, with commas between; by default Freshet chooses", nil},
	"coverage":        {"WKT, GeoJSON, .poly, west,south,east,north, or a Geofabrik region", nil},
	"strategy":        {"complete_ways or smart", nil},
	"updateInterval":  {"Seconds; by default 60, or more for a large file", 0},
	"expirationDate":  {"An ISO 8601 date or time", nil},
	"paused":          {"Stops updates", false},
	"store":           {"A store to which each version is copied", nil},
	"id":              {"A task's id", 0},
	"taskID":          {"A task's id", 0},
	"from":            {"The version that you have", 0},
	"q":               {"What to search for", nil},
	"limit":           {"1,000 by default, at most 10,000; a Link header names the next page", 0},
	"offset":          {"Rows to skip", 0},
	"path":            {"A folder or file of the store; a dot is all of it", nil},
	"source":          {"A store's name", nil},
	"modelType":       {"NFS or S3, instead of source", nil},
	"destination":     {"A store's name", nil},
	"destinationPath": {"By default, path", nil},
	"paths":           {"Only these files", []string{}},
	"include":         {"Only files that match one of these patterns", []string{}},
	"exclude":         {"No files that match one of these patterns", []string{}},
	"batchNumber":     {"Paths in a task", 0},
	"maxConcurrency":  {"Task-creation requests in flight", 0},
	"dryRun":          {"Only counts what would be copied", false},
	"status":          {"Pending, In-Progress, Completed, Failed or Aborted", nil},
	"modelId":         {"Names the folder at the destination", nil},
	"pathToTileset":   {"The model's folder in the source", nil},
	"modelName":       {"The older name of pathToTileset", nil},
	"tilesetFilename": {"Such as tileset.json", nil},
	"metadata":        {"The catalog record, with at least productName", map[string]any{}},
	"productId":       {"From the catalog record", nil},
	"productVersion":  {"From the catalog record", 0},
	"productName":     {"From the catalog record", nil},
	"productType":     {"From the catalog record", nil},
	"producerName":    {"From the catalog record", nil},
	"state":           {"published, stranded, waiting, held, publishing or parked", nil},
	"type":            {"An entity type, such as scene", nil},
	"seen":            {"The count of publications that you last read; with it, a repeated request publishes once", 0},
	"before":          {"A deployment's number; unlike offset, it costs the same on any page", 0},
}
