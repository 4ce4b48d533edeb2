package gis

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"time"

	"freshet/core/extract/internal/artifact"
	"freshet/core/extract/internal/catalog"
	"freshet/core/osm/export"
	"freshet/core/osm/filter"
)

// Request asks for a GIS file of the version with a number, or else of a moment, or else of the newest.
type Request struct {
	Format export.Format
	Themes []filter.Theme
	Number int64
	Moment time.Time
}

// Spec says exactly which file is meant.
type Spec struct {
	Task    int64
	Version artifact.Version
	Format  export.Format
	Themes  []string

	filter *filter.Filter
	digest string // of the build, the themes and the filter
}

// Resolve finds the version that a request means. It makes no file.
func (s *Store) Resolve(ctx context.Context, e catalog.Extract, r Request) (spec Spec, err error) {
	spec = Spec{Task: e.ID, Format: r.Format}
	if spec.Version, err = s.cfg.Files.Find(ctx, e.ID, r.Number, r.Moment); err != nil {
		return spec, err
	}
	for _, theme := range r.Themes {
		spec.Themes = append(spec.Themes, theme.Name)
	}
	text, err := s.filterOf(ctx, spec)
	if err != nil {
		return spec, err
	}
	spec.filter, err = filter.Parse(text)
	spec.digest = fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%s %q %q", s.cfg.Build, spec.Themes, spec.filter.Expressions())))
	return spec, err
}

// filterOf says which objects become features. A filtered PBF also holds what its matches refer to.
func (s *Store) filterOf(ctx context.Context, spec Spec) (string, error) {
	if len(spec.Themes) > 0 {
		return strings.Join(spec.Themes, "\n"), nil
	}
	return s.cfg.Files.FilterOf(ctx, spec.Task, spec.Version.Number)
}

// Tag differs between any two files whose bytes may differ.
func (s Spec) Tag() string { return s.Version.Name + "-" + s.digest + "-" + s.Format.Name() }

const noTheme = "all"

func (s Spec) fileName() string {
	return s.Version.Name + "." + cmp.Or(strings.Join(s.Themes, "+"), noTheme) + "." + s.digest + s.Format.Ending()
}

// Label describes a file to people.
type Label struct {
	Number int64 // of its version
	Format export.Format
	Themes []string
}

func (s Spec) label() Label { return Label{s.Version.Number, s.Format, s.Themes} }

// parseLabel reads what fileName wrote, and refuses any other name.
func parseLabel(name string) (label Label, ok bool) {
	parts := strings.Split(name, ".")
	if len(parts) != 4 {
		return label, false
	}
	number, _, _ := strings.Cut(parts[0], "-")
	label.Number, _ = strconv.ParseInt(number, 10, 64)
	if parts[1] != noTheme {
		label.Themes = strings.Split(parts[1], "+")
	}
	label.Format, ok = FormatNamed(parts[3])
	return label, ok
}

// FormatNamed returns the format whose files end in a dot and the name.
func FormatNamed(name string) (none export.Format, found bool) {
	for _, format := range export.Formats {
		if format.Ending() == "."+name {
			return format, true
		}
	}
	return none, false
}
