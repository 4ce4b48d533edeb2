package schedule

import (
	"strings"
	"testing"
	"time"
)

func TestNextRuns(t *testing.T) {
	for _, c := range []struct{ name, expression, zone, after, want string }{
		{"a night", "30 2 * * *", "Europe/Berlin", "2027-01-10T12:00", "01-11T01:30 01-12T01:30"},
		{"as typed", "  30\t2 * *  MON-Sun\r\n", " america/new york ", "2027-01-09T12:00", "01-10T07:30 01-11T07:30"},
		{"Sunday as 7", "0 0 * * 7", "", "2027-01-01T00:00", "01-03T00:00 01-10T00:00"},
		{"a weekend", "0 0 * * 6-7", "utc", "2027-01-01T00:00", "01-02T00:00 01-03T00:00 01-09T00:00"},
		{"a word", "@Daily", "Asia/Kolkata", "2027-01-01T00:00", "01-01T18:30"},
		{"the hour that Berlin skips", "30 2 * * *", "Europe/Berlin", "2027-03-27T12:00", "03-28T01:30 03-29T00:30"},
		{"the hour that New York skips", "30 2 * * *", "America/New_York", "2027-03-13T12:00", "03-14T07:30 03-15T06:30"},
		{"the hour that Berlin repeats", "30 2 * * *", "Europe/Berlin", "2027-10-30T12:00", "10-31T01:30 11-01T01:30"},
		{"the hour that New York repeats", "30 1 * * *", "America/New_York", "2027-11-06T12:00", "11-07T05:30 11-08T06:30"},
		{"each hour, through that one", "30 * * * *", "Europe/Berlin", "2027-10-31T00:00", "10-31T00:30 10-31T01:30 10-31T02:30"},
	} {
		s, err := Parse(c.expression, c.zone)
		at, timeErr := time.Parse("2006-01-02T15:04", c.after)
		if err != nil || timeErr != nil {
			t.Fatal(c.name, err, timeErr)
		}
		for want := range strings.FieldsSeq(c.want) {
			if at = s.Next(at); at.Format("01-02T15:04") != want {
				t.Errorf("%s: got %v, want %s", c.name, at, want)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct{ expression, zone, want string }{
		{"0 0 30 2 *", "", "never comes"},
		{"0 0 * * * *", "", "exactly 5 fields"},
		{"0 25 * * *", "", "above maximum"},
		{"TZ=UTC", "", "timeZone"},
		{"@daily", "Local", "tz database"},
		{"@daily", "../../etc/passwd", "tz database"},
		{"", "Berlin", "tz database"},
	} {
		if _, err := Parse(c.expression, c.zone); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("*/7 1-3 * jan-jun 5-7", "Australia/Lord_Howe", uint32(1_800_000_000))
	f.Add("@every 90m", "", uint32(0))
	f.Fuzz(func(t *testing.T, expression, zone string, seconds uint32) {
		s, err := Parse(expression, zone)
		if err != nil {
			return
		}
		after := time.Unix(int64(seconds), 0)
		stored, err := Parse(s.Expression, s.Zone.String())
		if next := s.Next(after); err != nil || !next.IsZero() && !next.After(after) || !stored.Next(after).Equal(next) {
			t.Fatalf("after %v comes %v, and once stored: %v", after, next, err)
		}
	})
}
