package extract

import (
	"context"
	"regexp"
	"strconv"
	"strings"
	"time"

	"freshet/core/db"
	"freshet/core/extract/internal/source"
	"freshet/core/fault"
	"freshet/core/osm/cut"
)

const (
	maxName     = 100
	maxInterval = 366 * 24 * time.Hour
)

// Request is the fields of a new or changed extract, as the user typed them. A
// nil field was left out; an empty one asks for the default.
type Request struct {
	Name       *string
	Coverage   *string
	Expiration *string
	Interval   *string
	Strategy   *string
	Paused     *string
	Store      *string
	Sources    *string // regions, with commas between

	Baseline Baseline // of the form that asks for a change; nil sets every field given
}

// settings is a request that has been read, but for its name and coverage.
type settings struct {
	expires  time.Time
	interval time.Duration
	strategy cut.Strategy
	paused   bool
	store    string
}

// Request returns what a user would type to get an extract as it is.
func (s *Service) Request(ctx context.Context, id int64) (Request, error) {
	return requestOf(ctx, s.db, id)
}

func requestOf(ctx context.Context, q db.Querier, id int64) (Request, error) {
	r, err := db.OneFunc(ctx, q, func(row db.Scanner) (r Request, err error) {
		var expires time.Time
		var named source.Set
		err = row.Scan(&r.Name, &r.Coverage, &r.Interval, &r.Strategy, &r.Store, &named, &expires)
		r.Sources = new(strings.Join(named.IDs(), ", "))
		if !expires.IsZero() {
			r.Expiration = new(strings.TrimSuffix(expires.Format(time.RFC3339Nano), "T00:00:00Z"))
		}
		return r, err
	}, `SELECT name, COALESCE(NULLIF(region, ''), `+storedArea+`), NULLIF(updateInterval, 0), strategy, store, named_sources, expirationDate
		FROM tasks WHERE id = $1`, id)
	return r, orNoTask(err, id)
}

func text(field *string) string {
	if field == nil {
		return ""
	}
	return strings.TrimSpace(strings.TrimPrefix(*field, "\ufeff"))
}

func (r Request) settings(parseStore func(string) (string, error)) (s settings, err error) {
	if s.store, err = parseStore(text(r.Store)); err != nil {
		return s, err
	}
	if s.expires, err = parseDate(text(r.Expiration)); err != nil {
		return s, err
	}
	if s.interval, err = parseInterval(text(r.Interval)); err != nil {
		return s, err
	}
	if s.strategy, err = cut.ParseStrategy(text(r.Strategy)); err != nil {
		return s, fault.Field("strategy", "%w", err)
	}
	s.paused, err = parsePaused(text(r.Paused))
	return s, err
}

var namePattern = regexp.MustCompile(`^[A-Za-z0-9_]+$`)

func parseName(name string) (string, error) {
	switch {
	case name == "":
		return "", fault.Field("name", "is required")
	case !namePattern.MatchString(name):
		return "", fault.Field("name", "may hold only the letters a-z and A-Z, digits and _")
	case len(name) > maxName:
		return "", fault.Field("name", "is longer than %d characters", maxName)
	}
	return name, nil
}

func parseInterval(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil || !(seconds >= 1 && seconds <= maxInterval.Seconds()) || seconds != float64(int64(seconds)) {
		return 0, fault.Field("updateInterval", "must be a whole number of seconds from 1 to %.0f, not %.40q", maxInterval.Seconds(), text)
	}
	return time.Duration(seconds) * time.Second, nil
}

func parsePaused(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "1", "yes", "on":
		return true, nil
	case "false", "0", "no", "off", "":
		return false, nil
	}
	return false, fault.Field("paused", "must be true or false, not %.40q", text)
}

var (
	dateLayouts = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "20060102", "2.1.2006",
		"2 Jan 2006", "2 January 2006", "2-Jan-2006", "Jan 2 2006", "January 2 2006", "Mon 2 Jan 2006", "Mon Jan 2 2006",
	}
	clockLayouts = []string{"", "T15:04:05", "T15:04", " 15:04:05", " 15:04", "T150405"}
	zoneLayouts  = []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC", " GMT"}

	// An unescaped + in a form arrives as a space.
	lostPlus    = regexp.MustCompile(`(\d:\d\d(?:\.\d+)?) (\d\d(?::?\d\d)?)$`)
	dayAndMonth = regexp.MustCompile(`^\d\d?[/-]\d\d?[/-]\d\d`)
)

// parseDate reads a date or a time, which is UTC unless it names an offset.
func parseDate(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	clean := strings.Join(strings.Fields(strings.ToUpper(strings.ReplaceAll(text, ", ", " "))), " ")
	clean = lostPlus.ReplaceAllString(clean, "$1+$2")
	for _, date := range dateLayouts {
		for _, clock := range clockLayouts {
			for _, zone := range zoneLayouts {
				if t, err := time.Parse(date+clock+zone, clean); err == nil && t.Unix() >= 0 && t.UTC().Year() <= 9999 {
					return t.UTC(), nil
				}
			}
		}
	}
	if dayAndMonth.MatchString(clean) {
		return time.Time{}, fault.Field("expirationDate", "%.40q could have the day or the month first; write it as year-month-day, such as 2030-05-01", text)
	}
	return time.Time{}, fault.Field("expirationDate", "%.40q is not a date from 1970 on, such as 2030-05-01 or 2030-05-01T12:00:00+02:00", text)
}
