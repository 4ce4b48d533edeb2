// Package schedule reads cron expressions, and says when they are next due in a time zone.
package schedule

import (
	"cmp"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // a container often has no zones of its own

	"github.com/robfig/cron/v3"

	"freshet/core/fault"
)

const (
	maxLength = 200
	allHours  = 1<<24 - 1
)

// Schedule is a cron expression in a time zone. With no expression it is never due.
type Schedule struct {
	Expression string // in its plain spelling
	Zone       *time.Location

	times cron.Schedule
}

// Parse takes five fields, or a word such as @daily. An empty zone is UTC.
func Parse(expression, zone string) (s Schedule, err error) {
	if s.Zone, err = loadZone(zone); err != nil {
		return s, err
	}
	fields := strings.Fields(strings.ToLower(expression))
	if s.Expression = strings.Join(fields, " "); s.Expression == "" {
		return s, nil
	}
	if len(s.Expression) > maxLength || strings.Contains(s.Expression, "=") {
		return s, fault.Field("schedule", "must be five fields such as 30 2 * * *, with the zone in timeZone")
	}
	if len(fields) == 5 {
		fields[4] = sundayAsZero(fields[4])
	}
	if s.times, err = cron.ParseStandard(strings.Join(fields, " ")); err != nil {
		return s, fault.Field("schedule", "must be minute, hour, day, month and weekday, such as 30 2 * * *, or @daily: %v", err)
	}
	if s.Next(time.Now()).IsZero() {
		return s, fault.Field("schedule", "%q names a day that never comes", s.Expression)
	}
	return s, nil
}

var upToSunday = regexp.MustCompile(`^(\w+)-(7|sun)$`)

// sundayAsZero lets the week end on Sunday, as crontab does.
func sundayAsZero(weekdays string) string {
	days := strings.Split(weekdays, ",")
	for i, day := range days {
		if day == "7" {
			days[i] = "0"
		} else if day != "sun-sun" {
			days[i] = upToSunday.ReplaceAllString(day, "$1-6,0")
		}
	}
	return strings.Join(days, ",")
}

var word = regexp.MustCompile(`[a-z]+`)

func loadZone(typed string) (*time.Location, error) {
	name := cmp.Or(strings.Join(strings.Fields(typed), "_"), "UTC")
	capitalized := word.ReplaceAllStringFunc(strings.ToLower(name), func(w string) string { return strings.ToUpper(w[:1]) + w[1:] })
	for _, spelling := range []string{name, capitalized, strings.ToUpper(name)} {
		// The machine's own zone could differ between nodes.
		if zone, err := time.LoadLocation(spelling); err == nil && zone != time.Local && name != "localtime" {
			return zone, nil
		}
	}
	return nil, fault.Field("timeZone", "must be a name from the tz database, such as Europe/Berlin or UTC, not %.40q", typed)
}

// Next returns the first time after a moment at which the schedule is due, or zero for never.
//
// A time of day comes once on every day. The library would skip one that the clocks jump
// over in spring, and repeat one in autumn, so it is asked about a wall clock that never jumps.
func (s Schedule) Next(after time.Time) time.Time {
	if s.times == nil {
		return time.Time{}
	}
	if spec, ok := s.times.(*cron.SpecSchedule); !ok || spec.Hour&allHours == allHours {
		return s.times.Next(after.In(s.Zone)).UTC()
	}
	for wall := s.times.Next(s.wallClock(after)); !wall.IsZero(); wall = s.times.Next(wall) {
		due := time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), 0, 0, s.Zone)
		if due = due.Add(max(0, wall.Sub(s.wallClock(due)))); due.After(after) { // a time that was jumped over comes after the jump
			return due.UTC()
		}
	}
	return time.Time{}
}

// wallClock returns what the zone's clocks show at a moment, as if that were UTC.
func (s Schedule) wallClock(t time.Time) time.Time {
	_, offset := t.In(s.Zone).Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}
