// Package views renders the pages: values in, HTML out. Pages are forms and links,
// and need no script.
//
// A live page is rendered again whenever it changes, and a script merges it into the
// one on show. Rows and buttons therefore have ids, which keep the focus on the
// same thing.
package views

import (
	"fmt"
	"net/url"

	"freshet/core/auth"

	"github.com/a-h/templ"
)

// Site is what every page knows.
type Site struct {
	auth.Caller

	Prefix string   // of every link: the path of the public URL
	Page   *url.URL // the path and query that were asked for, with no token
	Posted bool     // the page answers a form, so no link leads back to it
	Live   bool

	HasMap bool   // whether the build has the interactive map
	Tiles  string // the URL template of its tiles; empty for none

	Demo, TopicOn bool

	signingIn bool
}

func (s Site) link(format string, args ...any) templ.SafeURL {
	return templ.URL(s.Prefix + fmt.Sprintf(format, args...))
}

func (s Site) userLink(name, rest string) templ.SafeURL {
	return s.link("/users/%s%s", url.PathEscape(name), rest)
}

// With returns a link to this page with parameters changed, given as names and
// values in turn. An empty value removes one.
func (s Site) With(pairs ...string) string {
	query := s.Page.Query()
	for i := 0; i < len(pairs); i += 2 {
		if query.Del(pairs[i]); pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return s.Prefix + (&url.URL{Path: s.Page.Path, RawQuery: query.Encode()}).String()
}

// signInLink leads back to this page afterwards.
func (s Site) signInLink() templ.SafeURL {
	if s.Posted {
		return s.link("/signin")
	}
	return s.link("/signin?next=%s", url.QueryEscape(s.Page.String()))
}

// socketLink tells the server whether the page shows more than a guest may see.
func (s Site) socketLink() templ.SafeURL {
	return s.link("/ws?page=%s&signedIn=%t", url.QueryEscape(s.Page.String()), !s.IsGuest())
}

// withList hands the search and order of the list of tasks on to a link, so that Delete can return to them.
func (s Site) withList(link templ.SafeURL) templ.SafeURL {
	list := s.query(ListParameter)
	if s.Page.Path == "/tasks" {
		list = s.Page.RawQuery
	}
	if list == "" {
		return link
	}
	return link + templ.SafeURL("?"+ListParameter+"="+url.QueryEscape(list))
}

// ListParameter holds the query of the list from which a task's page was opened.
const ListParameter = "list"

func (s Site) query(name string) string { return s.Page.Query().Get(name) }

// The hidden fields of forms.
const (
	FormIDField   = "formId"   // new each time a form is rendered, so that a second click can be recognised
	BaselineField = "baseline" // a digest of each field as the Edit form showed it
	DraftField    = "draft"    // on the sign-in page, the form that needed the sign-in
)

// Form is what was typed into a form, and what is wrong with it.
type Form struct {
	Values  map[string]string
	Problem string
	Field   string // the field that the problem is about, if any
}

func (f Form) attributes(name string) templ.Attributes {
	attributes := templ.Attributes{"id": name, "name": name, "aria-describedby": name + "-help"}
	if f.Field == name {
		attributes["aria-invalid"], attributes["autofocus"] = "true", true
	}
	return attributes
}

// Page is the part of a long list that is on show, with links to its neighbours.
type Page[T any] struct {
	Rows           []T
	Previous, Next string
}
