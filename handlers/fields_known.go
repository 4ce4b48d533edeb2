package handlers

import (
	"cmp"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"freshet/core/fault"
)

// Known names the fields that a route takes, beside the token. The zero value takes none.
type Known struct {
	Body, Query []string
	AnyInBody   bool // the body may hold any others too
}

// The fields of the routes that change something.
var (
	SignInFields   = Known{Body: []string{"token", "next"}}
	TaskFields     = Known{Body: taskFields}
	TaskFormFields = Known{Body: taskFormFields}
	TaskIDField    = inBodyOrQuery("id")
	EstimateFields = inBodyOrQuery(taskFields...) // so that one body serves to estimate a task and to add it
	SyncFields     = Known{Body: syncFields}
	SyncFormFields = Known{Body: slices.Concat(syncFields, []string{formIDField})}
	ReplayFields   = inBodyOrQuery("seen")
	TopicFields    = Known{Body: []string{"on"}}

	// In a page's query, "again" only tells one button from the other.
	ReplayFormFields = Known{Body: ReplayFields.Body, Query: []string{"seen", "again"}}

	IngestionFields = Known{Body: []string{"modelId", "pathToTileset", "modelName", "tilesetFilename", "metadata"}}
	// Store Trigger lets the rest of a catalog record come along with a deletion.
	DeletionFields = Known{Body: []string{"modelId", "productId", "productVersion", "productName", "productType", "producerName"}, AnyInBody: true}
)

func inBodyOrQuery(names ...string) Known { return Known{Body: names, Query: names} }

// Only returns a handler that first refuses any other field, since to ignore one
// would do something else than was asked.
func (k Known) Only(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if err := cmp.Or(k.checkQuery(c), k.checkBody(c)); err != nil {
			return err
		}
		return next(c)
	}
}

func (k Known) checkQuery(c echo.Context) error {
	sent, err := parseForm(c.QueryString())
	if name, found := firstUnknown(sent, k.Query); found {
		return k.refusal(name)
	}
	return err
}

func (k Known) checkBody(c echo.Context) error {
	if k.AnyInBody {
		return nil
	}
	sent, err := sentFields(c)
	if name, found := firstUnknown(sent, k.Body); found {
		return k.refusal(name)
	}
	return err
}

func firstUnknown(sent []field, names []string) (name string, found bool) {
	for _, f := range sent {
		blank := f == field{} // as between two ampersands
		if _, exact := match(f.name, names); !exact && !blank && f.name != TokenField {
			return f.name, true
		}
	}
	return "", false
}

func (k Known) refusal(name string) error {
	near, exact := match(name, k.Body)
	if bare, _, found := strings.Cut(name, "["); found { // as PHP and jQuery spell a list
		near, _ = match(bare, k.Body)
	}
	switch {
	case exact:
		return fault.Field(near, "belongs in the body, not in the query")
	case near != "":
		return fault.New(fault.Invalid, "there is no field %.40q; did you mean %s?", name, near)
	case len(k.Body) == 0:
		return fault.New(fault.Invalid, "there is no field %.40q; this route takes none", name)
	}
	return fault.New(fault.Invalid, "there is no field %.40q; the fields are %s", name, strings.Join(k.Body, ", "))
}
