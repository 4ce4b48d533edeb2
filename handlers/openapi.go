package handlers

import (
	"cmp"
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"slices"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3gen"
	"github.com/labstack/echo/v4"

	"freshet/views"
)

// mediaType is the example reply of a route that sends a file.
type mediaType string

// apiDocs describes the JSON routes in OpenAPI.
type apiDocs struct {
	Site
	routes []Route
}

func (d *apiDocs) send(c echo.Context) error { return c.JSON(http.StatusOK, d.document()) }

func (d *apiDocs) page(c echo.Context) error {
	return render(c, http.StatusOK, views.API(d.site(c), d.document()))
}

func (d *apiDocs) document() *openapi3.T {
	doc := &openapi3.T{
		OpenAPI: "3.0.3", Info: &openapi3.Info{Title: "Freshet", Version: cmp.Or(d.Version, "dev")},
		Servers: openapi3.Servers{{URL: d.PublicURL.String()}}, Paths: openapi3.NewPaths(),
		Components: &openapi3.Components{SecuritySchemes: openapi3.SecuritySchemes{
			"token": {Value: openapi3.NewSecurityScheme().WithType("http").WithScheme("bearer")},
		}},
	}
	for _, route := range d.routes {
		if route.Reply.Summary == "" {
			continue
		}
		if doc.Tags.Get(route.Reply.Tag) == nil {
			doc.Tags = append(doc.Tags, &openapi3.Tag{Name: route.Reply.Tag})
		}
		doc.AddOperation(pathParameter.ReplaceAllString(route.Path, "{$1}"), route.Method, route.operation())
	}
	return doc
}

var pathParameter = regexp.MustCompile(`:(\w+)`)

func (r Route) operation() *openapi3.Operation {
	op := &openapi3.Operation{Summary: r.Reply.Summary, Tags: []string{r.Reply.Tag}}
	if r.Access.NeedsCaller() {
		op.Security = &openapi3.SecurityRequirements{{"token": {}}}
	}
	content := openapi3.NewContentWithJSONSchema(schemaOf(r.Reply.Example))
	if file, isFile := r.Reply.Example.(mediaType); isFile {
		content = openapi3.NewContentWithSchema(openapi3.NewStringSchema().WithFormat("binary"), []string{string(file)})
	}
	op.AddResponse(r.Reply.Status, openapi3.NewResponse().WithDescription("Done").WithContent(content))
	op.AddResponse(0, openapi3.NewResponse().WithDescription("Refused or failed").WithJSONSchema(schemaOf(outcome{})))
	for _, name := range pathParameter.FindAllStringSubmatch(r.Path, -1) {
		op.AddParameter(openapi3.NewPathParameter(name[1]).WithSchema(openapi3.NewStringSchema()))
	}
	if r.Method == http.MethodGet {
		for _, name := range r.Fields.Query {
			op.AddParameter(openapi3.NewQueryParameter(name).WithSchema(fieldSchema(name)).WithRequired(slices.Contains(r.Fields.Required, name)))
		}
	}
	body := openapi3.NewObjectSchema().WithRequired(r.Fields.Required)
	for _, name := range r.Fields.Body {
		if r.Fields.Documented == nil || slices.Contains(r.Fields.Documented, name) {
			body.WithProperty(name, fieldSchema(name))
		}
	}
	if len(body.Properties) > 0 {
		formats := []string{echo.MIMEApplicationJSON, echo.MIMEApplicationForm, echo.MIMEMultipartForm}
		op.RequestBody = &openapi3.RequestBodyRef{Value: openapi3.NewRequestBody().WithRequired(true).WithSchema(body, formats)}
	}
	return op
}

func fieldSchema(name string) *openapi3.Schema {
	schema := schemaOf(requestFields[name].example)
	schema.Description = requestFields[name].help
	return schema
}

func schemaOf(value any) *openapi3.Schema {
	ref, err := openapi3gen.NewSchemaRefForValue(value, nil, openapi3gen.SchemaCustomizer(requireFields))
	if err != nil {
		panic(err) // the types are ours, and tests see them all
	}
	return ref.Value
}

// requireFields says that every field is sent, unless it is marked omitempty.
func requireFields(_ string, t reflect.Type, _ reflect.StructTag, schema *openapi3.Schema) error {
	if t.Kind() == reflect.Struct {
		schema.Required = slices.DeleteFunc(slices.Sorted(maps.Keys(schema.Properties)), func(name string) bool {
			return slices.ContainsFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool { return f.Tag.Get("json") == name+",omitempty" })
		})
	}
	return nil
}

// requestFields gives a field's meaning, and a value of its type.
var requestFields = map[string]struct {
	help    string
	example any
}{
	"name":             {"A task's name, of up to 100 letters, digits, _ and -; or a user's, or a saved sync's", ""},
	"sources":          {"Geofabrik regions to cut from, with commas between; by default Freshet chooses", ""},
	"coverage":         {"A boundary as text or as a file of up to 64 MB, west,south,east,north, an OSM relation such as relation/9407, or a Geofabrik region", ""},
	"margin":           {"Metres by which to widen the area", 0},
	"filter":           {"Themes such as roads, and expressions as osmium tags-filter takes them; none keeps everything", []string{}},
	"formats":          {"The GIS files that the store and the announcements include: gpkg, geojson or parquet", []string{}},
	"strategy":         {"smart, which is the default, complete_ways or complete_boundaries", ""},
	"updateInterval":   {"Seconds; 60 by default", 0},
	"expirationDate":   {"An ISO 8601 date or time", ""},
	"paused":           {"Stops a task's updates, or a saved sync's schedule", false},
	"store":            {"A store to which each version is copied", ""},
	"private":          {"Hides the task from all but its owner, admins and holders of its share link", false},
	"owner":            {"A user's name, or empty for none; for admins. By default, the caller", ""},
	"role":             {"user, which is the default, or admin", ""},
	"email":            {"For the admins to know; Freshet sends no mail", ""},
	"maxTasks":         {"Empty or null for no limit", 0},
	"maxBytes":         {"On disk, for all of the user's tasks; also as 10GB. Empty or null for no limit", 0},
	"maxDownload":      {"Bytes of the sources of all of the user's tasks. Empty or null for no limit", 0},
	"minInterval":      {"The shortest updateInterval, in seconds. Empty or null for no limit", 0},
	"internalWebhooks": {"Lets the user's webhooks reach loopback, private and link-local addresses", false},
	"label":            {"What the key is for", ""},
	"readOnly":         {"The key can change nothing", false},
	"expires":          {"An ISO 8601 date or time", ""},
	"user":             {"A user's name", ""},
	"url":              {"Where to post each extract.changed", ""},
	"id":               {"A task's id", 0},
	"taskID":           {"A task's id", 0},
	"theme":            {"Names of themes, with commas between", ""},
	"at":               {"An ISO 8601 time, for the data of that moment", ""},
	"version":          {"A version's number; by default the newest", 0},
	"from":             {"The version after which the changes begin", 0},
	"to":               {"The version at which they end; by default the newest", 0},
	"since":            {"An ISO 8601 time, instead of from", ""},
	"period":           {"hour, day or week, for the last one, instead of from", ""},
	"bbox":             {"west,south,east,north, for the changes that reach into it", ""},
	"step":             {"minute, hour, day or week; hour by default", ""},
	"q":                {"What to search for", ""},
	"limit":            {"1,000 by default, at most 10,000; a Link header names the next page", 0},
	"offset":           {"Rows to skip", 0},
	"path":             {"A folder or file of the store; a dot is all of it", ""},
	"source":           {"A store's name", ""},
	"modelType":        {"NFS or S3, instead of source", ""},
	"destination":      {"A store's name", ""},
	"destinationPath":  {"By default, path", ""},
	"paths":            {"Only these files", []string{}},
	"include":          {"Only files that match one of these patterns", []string{}},
	"exclude":          {"No files that match one of these patterns", []string{}},
	"batchNumber":      {"Paths in a task", 0},
	"maxConcurrency":   {"Task-creation requests in flight", 0},
	"dryRun":           {"Only lists what would be copied and deleted", false},
	"mirror":           {"Also deletes what the source no longer has", false},
	"maxDelete":        {"The most that a mirror may delete: a number of files, or a share such as 25%; 10% by default", ""},
	"verify":           {"Compares the content of files that seem unchanged", false},
	"bandwidthLimit":   {"Bytes a second for the whole sync; also as 10MB", 0},
	"wait":             {"Replies once the sync has ended: with 200 if it succeeded, and else with 424", false},
	"schedule":         {"A cron expression such as 30 2 * * *; empty to run only on demand", ""},
	"timeZone":         {"Of the schedule, such as Europe/Berlin; UTC by default", ""},
	"createdFrom":      {"An ISO 8601 date or time", ""},
	"createdTo":        {"An ISO 8601 date or time, which is included", ""},
	"savedSync":        {"A saved sync's id, for its runs", 0},
	"action":           {"copy or delete", ""},
	"status":           {"Pending, In-Progress, Completed, Failed or Aborted", ""},
	"modelId":          {"Names the folder at the destination", ""},
	"pathToTileset":    {"The model's folder in the source", ""},
	"modelName":        {"The older name of pathToTileset", ""},
	"tilesetFilename":  {"Such as tileset.json", ""},
	"metadata":         {"The catalog record, with at least productName", map[string]any{}},
	"productId":        {"From the catalog record", ""},
	"productVersion":   {"From the catalog record", 0},
	"productName":      {"From the catalog record", ""},
	"productType":      {"From the catalog record", ""},
	"producerName":     {"From the catalog record", ""},
	"state":            {"published, stranded, waiting, held, publishing, parked or dismissed", ""},
	"reason":           {"Why it is dismissed, for the record", ""},
	"by":               {"Your name, for the record", ""},
	"type":             {"An entity type, such as scene", ""},
	"seen":             {"The count of publications that you last read; with it, a repeated request publishes once", 0},
	"before":           {"A deployment's number; unlike offset, it costs the same on any page", 0},
}
