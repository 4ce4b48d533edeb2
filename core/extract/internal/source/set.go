package source

import (
	"slices"
	"strings"

	"freshet/core/osm"
)

// local is the id of the operator's own file. No region has such an id.
const local = "(local)"

// Set names the sources of an extract, in order, a line each.
type Set string

// Local is the set of every extract while there is a local source.
const Local Set = local

// IDs returns the ids of the set's sources.
func (s Set) IDs() []string {
	return strings.FieldsFunc(string(s), func(r rune) bool { return r == '\n' })
}

// NewSet returns the set of the ids.
func NewSet(ids ...string) Set { return Set(strings.Join(osm.Distinct(ids), "\n")) }

// Has reports whether a source is in the set.
func (s Set) Has(id string) bool { return slices.Contains(s.IDs(), id) }

// With returns the set and the ids together.
func (s Set) With(ids ...string) Set { return NewSet(append(s.IDs(), ids...)...) }
