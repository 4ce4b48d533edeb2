package handlers

import (
	"cmp"
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3gen"
	"github.com/labstack/echo/v4"

	"freshet/views"
)

// OpenAPI sends the document of the JSON routes.
func (s Site) OpenAPI(c echo.Context) error { return c.JSON(http.StatusOK, s.document()) }

// OpenAPIPage shows it.
func (s Site) OpenAPIPage(c echo.Context) error {
	return render(c, http.StatusOK, views.API(s.site(c), s.document()))
}

func (s Site) document() *openapi3.T {
	doc := &openapi3.T{
		OpenAPI: "3.0.3", Info: &openapi3.Info{Title: "Freshet", Version: cmp.Or(s.Version, "dev")},
		Servers: openapi3.Servers{{URL: s.PublicURL.String()}}, Paths: openapi3.NewPaths(),
		Components: &openapi3.Components{SecuritySchemes: openapi3.SecuritySchemes{
			"token": {Value: openapi3.NewSecurityScheme().WithType("http").WithScheme("bearer")},
		}},
	}
	for _, group := range operations {
		doc.Tags = append(doc.Tags, &openapi3.Tag{Name: group.name})
		for _, o := range group.operations {
			method, path, _ := strings.Cut(o.route, " ")
			described := o.describe(method)
			if described.Tags = []string{group.name}; group.public == "" || !strings.HasPrefix(o.route, group.public) {
				described.Security = &openapi3.SecurityRequirements{{"token": {}}}
			}
			doc.AddOperation(path, method, described)
		}
	}
	return doc
}

var pathParameter = regexp.MustCompile(`\{(\w+)\}`)

func (o operation) describe(method string) *openapi3.Operation {
	d, status := &openapi3.Operation{Summary: o.summary}, http.StatusOK
	if _, created := o.reply.(triggeredJSON); created {
		status = http.StatusCreated
	}
	content := openapi3.NewContentWithJSONSchema(schemaOf(o.reply))
	if file, isFile := o.reply.(mediaType); isFile {
		content = openapi3.NewContentWithSchema(openapi3.NewStringSchema().WithFormat("binary"), []string{string(file)})
	}
	d.AddResponse(status, openapi3.NewResponse().WithDescription("Done").WithContent(content))
	d.AddResponse(0, openapi3.NewResponse().WithDescription("Refused or failed").WithJSONSchema(schemaOf(outcome{})))
	for _, name := range pathParameter.FindAllStringSubmatch(o.route, -1) {
		d.AddParameter(openapi3.NewPathParameter(name[1]).WithSchema(openapi3.NewStringSchema()))
	}
	body := openapi3.NewObjectSchema()
	for name := range strings.FieldsSeq(o.fields) {
		name, required := strings.CutSuffix(name, "!")
		schema := openapi3.NewStringSchema()
		if kind := requestFields[name].kind; kind != nil {
			schema = schemaOf(kind)
		}
		if schema.Description = requestFields[name].help; method == http.MethodGet {
			d.AddParameter(openapi3.NewQueryParameter(name).WithSchema(schema).WithRequired(required))
		} else if body.WithProperty(name, schema); required {
			body.Required = append(body.Required, name)
		}
	}
	if len(body.Properties) > 0 {
		formats := []string{echo.MIMEApplicationJSON, echo.MIMEApplicationForm, echo.MIMEMultipartForm}
		d.RequestBody = &openapi3.RequestBodyRef{Value: openapi3.NewRequestBody().WithRequired(true).WithSchema(body, formats)}
	}
	return d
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
