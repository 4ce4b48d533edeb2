package handlers

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"freshet/core/extract"
	"freshet/core/fault"
	"freshet/core/osm/cut"
)

var taskFields = []string{"name", "coverage", "expirationDate", "updateInterval", "strategy", "paused", "store", "sources"}

// taskRequest parses the fields that were sent. An empty one asks for the default.
func taskRequest(f fields) (r extract.Request, err error) {
	err = cmp.Or(
		optional(f, "name", &r.Name, func(text string) (string, error) { return text, nil }),
		optional(f, "store", &r.Store, func(text string) (string, error) { return strings.ToLower(text), nil }),
		optional(f, "expirationDate", &r.Expires, func(text string) (time.Time, error) { return parseDate("expirationDate", text) }),
		optional(f, "updateInterval", &r.Interval, parseInterval),
		optional(f, "strategy", &r.Strategy, parseStrategy),
		optional(f, "paused", &r.Paused, func(string) (bool, error) { return f.flag("paused") }),
		optional(f, "sources", &r.Sources, parseNames),
		optional(f, "coverage", &r.Coverage, extract.ParseCoverage),
	)
	return r, err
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

func parseStrategy(text string) (cut.Strategy, error) {
	strategy, err := cut.ParseStrategy(text)
	if err != nil {
		return "", fault.Field("strategy", "%w", err)
	}
	return strategy, nil
}

// parseNames reads a list that commas or line ends divide.
func parseNames(text string) (names []string, err error) {
	for _, name := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == '\n' }) {
		if name = strings.TrimSpace(name); name != "" {
			names = append(names, name)
		}
	}
	return names, nil
}
