package handlers

import (
	"cmp"
	"strings"

	"github.com/labstack/echo/v4"

	"freshet/core/fault"
)

// Known names the fields that a route takes, beside the token. A route other than a GET refuses
// any other field. A GET's are listed only for OpenAPI.
type Known struct {
	Body, Query []string
	AnyInBody   bool // the body may hold any others too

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
