package extract

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"freshet/core/db"
	"freshet/core/extract/internal/catalog"
	"freshet/core/fault"
	"freshet/core/osm/cut"
	"freshet/core/osm/export"
	"freshet/core/osm/filter"
)

// MaxInterval is the longest time between updates.
const MaxInterval = 366 * 24 * time.Hour

const maxName = 100

// GISFormats has the endings of the files that are made from an extract's PBF.
var GISFormats = formatNames()

func formatNames() (names []string) {
	for _, format := range export.Formats {
		names = append(names, format.Name())
	}
	return names
}

// Request is the fields of a new or changed extract. A nil field was left out, and a
// zero value asks for the default.
type Request struct {
	Name     *string
	Coverage *Coverage
	Margin   *int      // metres
	Sources  *[]string // names of regions
	Expires  *time.Time
	Interval *time.Duration
	Strategy *cut.Strategy
	Filter   *[]string // themes and expressions
	Paused   *bool
	Private  *bool
	Owner    *int64 // a user's id, or 0 for none
	Store    *string
	Formats  *[]string // of GISFormats

	// Check, if set, may refuse a change. It is told each field that changes, by its
	// name in the API, and what the extract had until then.
	Check func(field string, before Settings) error
}

func valueOf[T any](field *T) (value T) {
	if field != nil {
		value = *field
	}
	return value
}

// Settings is what a user asked for, with no default filled in.
type Settings struct {
	catalog.Spec
	Owner    string // the name of that user
	Coverage string // the region, or else the outline without its margin, to which Simplified refers
}

// Settings returns those of an extract.
func (s *Service) Settings(ctx context.Context, id int64) (Settings, error) {
	if _, err := s.Get(ctx, id); err != nil {
		return Settings{}, err
	}
	return settingsOf(ctx, s.DB, id)
}

func settingsOf(ctx context.Context, q db.Querier, id int64) (Settings, error) {
	settings, err := db.One[Settings](ctx, q, `
		SELECT name, COALESCE(NULLIF(region, ''), `+originalText+`) AS coverage, named_sources, strategy, store, paused, private, owner_id,
			COALESCE((SELECT name FROM users WHERE id = owner_id), '') AS owner,
			filter, formats, margin, original_simplified AS simplified, reshaped,
			updateInterval * 1000000000 AS "interval", expirationDate AS expires
		FROM tasks WHERE id = $1`, id)
	return settings, catalog.OrNoTask(err, id)
}

var namePattern = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// CheckName refuses a name that a new extract cannot have.
func CheckName(name string) error {
	switch {
	case name == "":
		return fault.Field("name", "is required")
	case !namePattern.MatchString(name):
		return fault.Field("name", "may hold only the letters a-z and A-Z, digits, _ and -")
	case len(name) > maxName:
		return fault.Field("name", "is longer than %d characters", maxName)
	}
	return nil
}

func (s *Service) checkStore(name string) error {
	if name != "" && !slices.Contains(s.Stores, name) {
		return fault.Field("store", "there is no store %.40q; the stores are %s", name, strings.Join(s.Stores, ", "))
	}
	return nil
}

// contents is a request's filter and formats, as they are stored.
type contents struct{ filter, formats string }

func (r Request) contents() (contents, error) {
	f, err := filter.Parse(valueOf(r.Filter)...)
	if err != nil {
		return contents{}, fault.Field("filter", "%w", err)
	}
	formats, err := joinFormats(valueOf(r.Formats))
	return contents{f.String(), formats}, err
}

// joinFormats names each format once, in the order of GISFormats.
func joinFormats(names []string) (string, error) {
	asked := map[string]bool{}
	for _, name := range names {
		format := strings.TrimPrefix(strings.ToLower(name), ".")
		if !slices.Contains(GISFormats, format) {
			return "", fault.Field("formats", "there is no format %.40q; the formats are %s", name, strings.Join(GISFormats, ", "))
		}
		asked[format] = true
	}
	return strings.Join(slices.DeleteFunc(slices.Clone(GISFormats), func(format string) bool { return !asked[format] }), ","), nil
}
