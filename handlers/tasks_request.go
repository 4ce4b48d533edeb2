package handlers

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/auth"
	"freshet/core/extract"
	"freshet/core/fault"
	"freshet/core/osm/area"
	"freshet/core/osm/cut"
)

var taskFields = []string{"name", "coverage", "expirationDate", "updateInterval", "strategy", "paused", "store", "sources", "margin", "filter", "formats", "private", "owner"}

// taskRequest parses the fields that were sent. An empty one asks for the default.
func taskRequest(f fields) (r extract.Request, err error) {
	err = cmp.Or(
		optional(f, "name", &r.Name, func(text string) (string, error) { return text, nil }),
		optional(f, "store", &r.Store, func(text string) (string, error) { return strings.ToLower(text), nil }),
		optional(f, "expirationDate", &r.Expires, func(text string) (time.Time, error) { return parseDate("expirationDate", text) }),
		optional(f, "updateInterval", &r.Interval, parseInterval),
		optional(f, "strategy", &r.Strategy, parseStrategy),
		optional(f, "paused", &r.Paused, func(string) (bool, error) { return f.flag("paused") }),
		optional(f, "private", &r.Private, func(string) (bool, error) { return f.flag("private") }),
		optional(f, "sources", &r.Sources, func(string) ([]string, error) { return f.names("sources", ",") }),
		optional(f, "formats", &r.Formats, func(string) ([]string, error) { return f.names("formats", ", ") }),
		optional(f, "filter", &r.Filter, func(string) ([]string, error) { return f.list("filter") }),
		optional(f, "margin", &r.Margin, parseMargin),
		f.refuseEmpty("private"), // a script's unset variable must not publish a task
		// A binary file may end in bytes that look like space.
		optional(f, "coverage", &r.Coverage, func(string) (extract.Coverage, error) { return extract.ParseCoverage(*f["coverage"]) }),
	)
	return r, err
}

// callersRequest is taskRequest with the fields that only an admin may give.
func callersRequest(c echo.Context, users auth.Users, f fields) (extract.Request, error) {
	caller := CallerOf(c)
	if f["owner"] != nil && caller.IsNamed(f.text("owner")) && !caller.IsAdmin() {
		f = maps.Clone(f)
		delete(f, "owner") // as it is anyway
	}
	setsStore := f.text("store") != "" || f["store"] != nil && c.Param("id") != "" // an empty one would clear a task's
	if !caller.IsAdmin() && (f["owner"] != nil || setsStore) {
		return extract.Request{}, fault.New(fault.Forbidden, "only an admin may give a task its owner or its store")
	}
	r, err := taskRequest(f)
	return r, cmp.Or(err, optional(f, "owner", &r.Owner, func(name string) (int64, error) {
		if name == "" {
			return 0, nil
		}
		u, err := users.Get(c.Request().Context(), name)
		if fault.CodeOf(err) == fault.NotFound {
			err = fault.Field("owner", "%w", err)
		}
		return u.ID, err
	}))
}

// ownedByCaller completes the request for a new task.
func ownedByCaller(c echo.Context, r extract.Request) extract.Request {
	r.Owner = cmp.Or(r.Owner, new(CallerOf(c).UserID))
	return r
}

// optional sets into, unless the field was left out.
func optional[T any](f fields, name string, into **T, parse func(string) (T, error)) error {
	if f[name] == nil {
		return nil
	}
	value, err := parse(f.text(name))
	*into = &value
	return err
}

func parseInterval(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	most := extract.MaxInterval.Seconds()
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil || !(seconds >= 1 && seconds <= most) || seconds != math.Trunc(seconds) {
		return 0, fault.Field("updateInterval", "must be a whole number of seconds from 1 to %.0f, not %.40q", most, text)
	}
	return time.Duration(seconds) * time.Second, nil
}

var marginPattern = regexp.MustCompile(`(?i)^(\d+(?:\.\d+)?) *(k?)(?:m|metres?|meters?)?$`)

// parseMargin reads metres, or kilometres if it says km, and rounds up to a whole metre.
func parseMargin(text string) (int, error) {
	if m := marginPattern.FindStringSubmatch(cmp.Or(text, "0")); m != nil {
		if m[2] != "" {
			m[1] += "e3"
		}
		if metres, err := strconv.ParseFloat(m[1], 64); err == nil && metres <= area.MaxMargin {
			return int(math.Ceil(metres)), nil
		}
	}
	return 0, fault.Field("margin", "must be a number of metres from 0 to %d, such as 500 or 2km, not %.40q", int(area.MaxMargin), text)
}

// parseStrategy leaves an empty one empty, so that it changes no task's strategy.
func parseStrategy(text string) (cut.Strategy, error) {
	if text == "" {
		return "", nil
	}
	strategy, err := cut.ParseStrategy(text)
	if err != nil {
		return "", fault.Field("strategy", "%w", err)
	}
	return strategy, nil
}

// names reads a list whose values any of the separators may divide further.
func (f fields) names(field, separators string) (names []string, err error) {
	values, err := f.list(field)
	for _, name := range strings.FieldsFunc(strings.Join(values, "\n"), func(r rune) bool { return strings.ContainsRune(separators+"\n", r) }) {
		if name = strings.TrimSpace(name); name != "" {
			names = append(names, name)
		}
	}
	return names, err
}

var (
	// An unescaped + in a form arrives as a space, so an offset may lack its sign.
	clockAndZone = regexp.MustCompile(`[T ](\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?(?: ?(?:Z|UTC|GMT)|( ?[+-]| )(\d\d):?(\d\d)?)?$`)
	basicClock   = regexp.MustCompile(`(\dT\d\d)(\d\d)(\d\d)`)
	dayAndMonth  = regexp.MustCompile(`^\d\d?[/-]\d\d?[/-]\d\d`)
	punctuation  = strings.NewReplacer("-", " ", "/", " ", ".", " ")

	// These leave no doubt about which number is the month.
	dayLayouts = []string{"2006 1 2", "20060102", "2 1 2006", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "Mon 2 Jan 2006", "Mon Jan 2 2006"}
)

// parseDate reads a date or a time, which is UTC unless it names an offset.
func parseDate(field, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	clean := strings.Join(strings.Fields(strings.ToUpper(strings.ReplaceAll(text, ", ", " "))), " ")
	if dayAndMonth.MatchString(clean) {
		return time.Time{}, fault.Field(field, "%.40q could have the day or the month first; write it as year-month-day, such as 2030-05-01", text)
	}
	day, clock := cutClock(basicClock.ReplaceAllString(clean, "$1:$2:$3"))
	for _, layout := range dayLayouts {
		if t, err := time.Parse(layout+" 15:04:05Z0700", punctuation.Replace(day)+" "+clock); err == nil && t.Unix() >= 0 && t.UTC().Year() <= 9999 {
			return t.UTC(), nil
		}
	}
	return time.Time{}, fault.Field(field, "%.40q is not a date from 1970 on, such as 2030-05-01 or 2030-05-01T12:00:00+02:00", text)
}

// cutClock returns the time of day in full, with its offset.
func cutClock(text string) (day, clock string) {
	m := clockAndZone.FindStringSubmatch(text)
	if m == nil {
		return text, "00:00:00Z"
	}
	sign := cmp.Or(strings.TrimSpace(m[4]), "+")
	return strings.TrimSuffix(text, m[0]), m[1] + ":" + m[2] + ":" + cmp.Or(m[3], "00") + sign + cmp.Or(m[5], "00") + cmp.Or(m[6], "00")
}
