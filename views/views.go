// Package views draws the pages: values in, HTML out. Pages are forms and links,
// and need no script.
package views

import (
	"fmt"
	"time"

	"github.com/a-h/templ"
	"github.com/dustin/go-humanize"
)

// Site is what every page knows.
type Site struct {
	Prefix   string // of every link: the path of the public URL
	Guest    bool   // must sign in to change anything
	SignedIn bool
}

func (s Site) link(format string, args ...any) templ.SafeURL {
	return templ.URL(s.Prefix + fmt.Sprintf(format, args...))
}

// Form is what was typed into a form, and what is wrong with it.
type Form struct {
	Values  map[string]string
	Problem string
	Field   string // that the problem is about, if it is about one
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

func count(n int64) string { return humanize.Comma(n) }

func size(n int64) string { return humanize.Bytes(uint64(max(0, n))) }

func exact(t time.Time) string { return t.UTC().Format(time.RFC3339) }
