package handlers

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/labstack/echo/v4"

	"freshet/core/fault"
	"freshet/core/osm/area"
)

// TokenField is the parameter that may carry the admin token.
const TokenField = "apikey"

const maxFieldName = 100 // a longer name is like none of ours

// fields holds the values that a request gave, under the names that the handler
// asked for. A field that was left out is nil.
type fields map[string]*string

// text returns a value without surrounding space, or "" if it was left out.
func (f fields) text(name string) string { return strings.TrimSpace(f.typed(name)) }

// typed returns a value with its surrounding space, which may be part of a file's name.
func (f fields) typed(name string) string {
	if f[name] == nil {
		return ""
	}
	return *f[name]
}

func (f fields) texts() map[string]string {
	texts := map[string]string{}
	for name := range f {
		texts[name] = f.text(name)
	}
	return texts
}

// encode returns the fields as a query.
func (f fields) encode() string {
	values := url.Values{}
	for name := range f {
		values.Set(name, f.text(name))
	}
	return values.Encode()
}

// listFields are those that a form may give several times.
var listFields = []string{"paths", "include", "exclude", "theme", "filter", "themes", "formats"}

// list reads a JSON array of strings, or else a value from each line.
func (f fields) list(name string) (values []string, err error) {
	if text := f.text(name); strings.HasPrefix(text, "[") && json.Valid([]byte(text)) {
		if json.Unmarshal([]byte(text), &values) != nil {
			return nil, fault.Field(name, "must hold only strings")
		}
		return values, nil
	}
	for line := range strings.Lines(f.text(name)) {
		if line = strings.TrimSpace(line); line != "" {
			values = append(values, line)
		}
	}
	return values, nil
}

// flag is false for a field that was left out.
func (f fields) flag(name string) (bool, error) {
	switch strings.ToLower(f.text(name)) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0", "":
		return false, nil
	}
	return false, fault.Field(name, "must be true or false, not %.40q", f.text(name))
}

// parseID reads the value of a field that must hold an id.
func parseID(name, text string) (int64, error) {
	if text = strings.TrimSpace(text); text == "" {
		return 0, fault.Field(name, "is required")
	}
	id, err := strconv.ParseInt(text, 10, 64)
	if err != nil || id < 1 {
		return 0, fault.Field(name, "must be a whole number from 1 up, not %.40q", text)
	}
	return id, nil
}

func pathID(c echo.Context) (int64, error) { return parseID("id", c.Param("id")) }

// id returns 0 for an id that was left out.
func (f fields) id(name string) (int64, error) {
	if f.text(name) == "" {
		return 0, nil
	}
	return parseID(name, f.text(name))
}

func (f fields) number(name string, fallback, least, most int) (int, error) {
	if f.text(name) == "" {
		return fallback, nil
	}
	n, err := strconv.Atoi(f.text(name))
	if err != nil || n < least || n > most {
		return 0, fault.Field(name, "must be a whole number from %d to %d, not %.40q", least, most, f.text(name))
	}
	return n, nil
}

// refuseEmpty is for fields whose default does more than any value would. An empty one
// is most likely a script's unset variable.
func (f fields) refuseEmpty(names ...string) error {
	for _, name := range names {
		if f[name] != nil && f.text(name) == "" {
			return fault.Field(name, "is empty; give it a value, or leave it out")
		}
	}
	return nil
}

func (f fields) require(names ...string) error {
	for _, name := range names {
		if f.text(name) == "" {
			return fault.Field(name, "is required")
		}
	}
	return nil
}

// sentFields returns all the fields of the body.
func sentFields(c echo.Context) ([]field, error) {
	body := bodyOf(c)
	if body.err != nil {
		return nil, body.err
	}
	return slices.Clone(body.fields), nil
}

// bodyFields reads the named fields from a form, multipart or JSON body.
func bodyFields(c echo.Context, names ...string) (fields, error) {
	sent, err := sentFields(c)
	if err != nil {
		return nil, err
	}
	return pick(sent, names)
}

// queryFields reads the named fields from the query.
func queryFields(c echo.Context, names ...string) (fields, error) {
	return formFields(c.QueryString(), names...)
}

// bodyOrQueryFields reads the named fields from both.
func bodyOrQueryFields(c echo.Context, names ...string) (fields, error) {
	fromBody, err := sentFields(c)
	if err != nil {
		return nil, err
	}
	fromQuery, err := parseForm(c.QueryString())
	if err != nil {
		return nil, err
	}
	return pick(append(fromBody, fromQuery...), names)
}

func formFields(form string, names ...string) (fields, error) {
	sent, err := parseForm(form)
	if err != nil {
		return nil, err
	}
	return pick(sent, names)
}

// pick keeps the fields that have one of the names. It ignores the others, unless
// one looks like a misspelling. Even with an error it returns what it has picked, so
// that a form can be shown again as it was typed.
func pick(sent []field, names []string) (picked fields, err error) {
	picked = fields{}
	for _, f := range sent {
		switch name, exact := match(f.name, names); {
		case name == "":
		case !exact:
			err = fault.Field(name, "there is no field %q; did you mean %s?", f.name, name)
		case picked.text(name) == "":
			picked[name] = &f.value
		case slices.Contains(listFields, name):
			*picked[name] += "\n" + f.value
		case strings.TrimSpace(f.value) != "" && strings.TrimSpace(f.value) != picked.text(name):
			err = fault.Field(name, "is given twice, with different values; give only one")
		}
	}
	return picked, err
}

// match returns the name that was sent, or else one that it nearly is, or "".
func match(sent string, names []string) (name string, exact bool) {
	if len(sent) > maxFieldName {
		return "", false
	}
	sent = fold(sent)
	for _, candidate := range names {
		if known := fold(candidate); sent == known {
			return candidate, true
		} else if nearly(sent, known) {
			name = candidate
		}
	}
	return name, false
}

// nearly allows a typo for each four letters, up to two, or a missing word, as
// in "interval" for updateInterval.
func nearly(sent, known string) bool {
	mostOfIt := len(sent) > max(4, len(known)/2) && strings.Contains(known, sent)
	return mostOfIt || levenshtein.ComputeDistance(sent, known) <= min(2, len(known)/4)
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// fold makes updateInterval, UPDATEINTERVAL and update_interval the same.
func fold(name string) string { return separators.Replace(strings.ToLower(strings.TrimSpace(name))) }

// Known names the fields that a route takes, beside the token. A route other than a GET refuses
// any other field. A GET's are listed only for OpenAPI.
type Known struct {
	Body, Query []string
	AnyInBody   bool  // the body may hold any others too
	MaxBody     int64 // bytes, if a caller with the token may send more than is usual

	Required   []string // what OpenAPI marks as required; the handler checks for them
	Documented []string // if set, OpenAPI lists only these
}

func inBody(names ...string) Known        { return Known{Body: names} }
func inQuery(names ...string) Known       { return Known{Query: names} }
func inPagedQuery(names ...string) Known  { return inQuery(append(names, "limit", "offset")...) }
func inBodyOrQuery(names ...string) Known { return Known{Body: names, Query: names} }

func (k Known) require(names ...string) Known {
	k.Required = names
	return k
}

// withArea makes room for a boundary file, and for escaping one that is sent as text.
func (k Known) withArea() Known {
	k.MaxBody = area.MaxBytes * 3 / 2
	return k
}

func (k Known) document(names ...string) Known {
	k.Documented = names
	return k
}

// RefuseOthers is middleware that refuses any other field, since a request whose
// field was ignored would do something else than was asked.
func (k Known) RefuseOthers(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		query, err := parseForm(c.QueryString())
		if err := cmp.Or(err, k.check(query, k.Query)); err != nil {
			return err
		}
		if body := bodyOf(c); !k.AnyInBody {
			if err := cmp.Or(body.err, k.check(body.fields, k.Body)); err != nil {
				return err
			}
		}
		return next(c)
	}
}

func (k Known) check(sent []field, names []string) error {
	for _, f := range sent {
		blank := f == field{} // as between two ampersands
		if _, exact := match(f.name, names); !exact && !blank && f.name != TokenField {
			return k.refusal(f.name)
		}
	}
	return nil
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
