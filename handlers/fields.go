package handlers

import (
	"io"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/labstack/echo/v4"

	"freshet/core/fault"
)

const (
	maxFields    = 200
	maxFieldName = 100 // a longer name is like none of ours
)

var errTooManyFields = fault.New(fault.TooLarge, "the request has more than %d fields", maxFields)

// field is a name and its value as they were sent.
type field struct{ name, value string }

// fields holds the values that a request gave, under the names that the handler
// asked for. A field that was left out is nil.
type fields map[string]*string

// text returns a value without surrounding space, or "" if it was left out.
func (f fields) text(name string) string {
	if f[name] == nil {
		return ""
	}
	return strings.TrimSpace(*f[name])
}

// bodyFields reads the named fields from a form, multipart or JSON body.
func bodyFields(c echo.Context, names ...string) (fields, error) {
	body, err := io.ReadAll(c.Request().Body)
	if err != nil {
		return nil, err
	}
	sent, err := parseBody(c.Request().Header.Get(echo.HeaderContentType), string(body))
	if err != nil {
		return nil, err
	}
	return pick(sent, names)
}

// queryFields reads the named fields from the query.
func queryFields(c echo.Context, names ...string) (fields, error) {
	return formFields(c.QueryString(), names...)
}

// bodyOrQueryFields turns to the query if the body has none of the fields.
func bodyOrQueryFields(c echo.Context, names ...string) (fields, error) {
	if f, err := bodyFields(c, names...); err != nil || len(f) > 0 {
		return f, err
	}
	return queryFields(c, names...)
}

func formFields(form string, names ...string) (fields, error) {
	sent, err := parseForm(form)
	if err != nil {
		return nil, err
	}
	return pick(sent, names)
}

// pick keeps the fields that have one of the names. It ignores the others, but
// for slips of the pen, since ignoring those would lose what the user meant.
// Beside an error it returns the rest, so that a form can be drawn again.
func pick(sent []field, names []string) (picked fields, err error) {
	picked = fields{}
	for _, f := range sent {
		switch name, exact := match(f.name, names); {
		case name == "":
		case !exact:
			err = fault.Field(name, "there is no field %q; did you mean %s?", f.name, name)
		case picked.text(name) == "":
			picked[name] = &f.value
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

// nearly allows a slip for each four letters, up to two, or a missing word, as
// in "interval".
func nearly(sent, known string) bool {
	mostOfIt := len(sent) > max(4, len(known)/2) && strings.Contains(known, sent)
	return mostOfIt || levenshtein.ComputeDistance(sent, known) <= min(2, len(known)/4)
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// fold makes updateInterval, UPDATEINTERVAL and update_interval the same.
func fold(name string) string { return separators.Replace(strings.ToLower(strings.TrimSpace(name))) }
