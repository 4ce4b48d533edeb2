// Package filter matches objects by their tags, with the expressions of osmium tags-filter
// and with named themes. What a match brings along, such as a way's nodes, is for package cut.
package filter

import (
	"fmt"
	"slices"
	"strings"

	"freshet/core/fault"
)

// The limits of a filter.
const (
	maxLines     = 500
	maxLineBytes = 4096
)

// Filter is a list of expressions, any of which may match. It never changes, and the
// nil filter is the one that was not asked for.
type Filter struct {
	lines       []string
	expressions []expression
}

// Parse reads expressions and the names of themes, one to a line. It passes over blank
// lines and those that start with #, and returns nil if no others are there.
func Parse(texts ...string) (*Filter, error) {
	f := new(Filter)
	for line := range strings.FieldsFuncSeq(strings.Join(texts, "\n"), func(r rune) bool { return r == '\n' || r == '\r' }) {
		if err := f.add(strings.TrimSpace(line)); err != nil {
			return nil, fault.New(fault.Invalid, "%.60q: %w", line, err)
		}
		if len(f.lines) > maxLines {
			return nil, fault.New(fault.Invalid, "has more than %d expressions", maxLines)
		}
	}
	if len(f.lines) == 0 {
		return nil, nil
	}
	return f, nil
}

func (f *Filter) add(line string) error {
	if len(line) > maxLineBytes {
		return fmt.Errorf("is longer than %d bytes", maxLineBytes)
	} else if line == "" || line[0] == '#' || slices.Contains(f.lines, line) {
		return nil
	}
	themes, err := ParseThemes(line)
	if err != nil || len(themes) == 0 {
		e, err := parseExpression(line)
		f.lines, f.expressions = append(f.lines, line), append(f.expressions, e)
		return err
	}
	for _, theme := range themes {
		if !slices.Contains(f.lines, theme.Name) {
			f.lines, f.expressions = append(f.lines, theme.Name), append(f.expressions, theme.Filter.expressions...)
		}
	}
	return nil
}

// Lines returns the themes' names and the expressions as they were given, tidied.
func (f *Filter) Lines() []string {
	if f == nil {
		return nil
	}
	return slices.Clone(f.lines)
}

// String returns text from which Parse gives the filter back.
func (f *Filter) String() string { return strings.Join(f.Lines(), "\n") }

// Expressions returns the arguments for osmium tags-filter: Lines with the themes written out.
func (f *Filter) Expressions() (texts []string) {
	for i := 0; f != nil && i < len(f.expressions); i++ {
		texts = append(texts, f.expressions[i].text)
	}
	return texts
}
