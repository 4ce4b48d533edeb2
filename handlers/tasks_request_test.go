package handlers

import (
	"strings"
	"testing"
	"time"

	"freshet/core/fault"
)

func TestDatesAsPeopleTypeThem(t *testing.T) {
	for want, spellings := range map[string][]string{
		"2030-05-01T00:00:00Z": {"2030-05-01", "2030-5-1", "2030/05/01", "20300501", "01.05.2030", "1 may 2030", "May 1, 2030", "2030-05-01T00:00:00.000Z"},
		"2030-05-01T10:30:00Z": {
			"2030-05-01T10:30", "20300501T103000Z", "2030-05-01  10:30:00", "2030-05-01t10:30:00z", "2030-05-01T12:30:00+02:00", "2030-05-01T12:30:00 02:00",
			"2030-05-01T12:30:00 0200", "2030-05-01 05:30:00 -05:00", "Wed, 01 May 2030 10:30:00 GMT", "2030-05-01 10:30 UTC",
		},
	} {
		for _, text := range spellings {
			if got, err := parseDate("date", text); err != nil || got.Format(time.RFC3339) != want {
				t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
			}
		}
	}
}

func FuzzParseDate(f *testing.F) {
	f.Add("2030-05-01T12:30:00 02:00")
	f.Add("9999-12-31T23:00:00-05:00")
	f.Fuzz(func(t *testing.T, text string) {
		date, err := parseDate("date", text)
		if err != nil || text == "" {
			return
		}
		if again, err := parseDate("date", date.Format(time.RFC3339Nano)); err != nil || !again.Equal(date) {
			t.Errorf("%q is %v, which reads back as %v, %v", text, date, again, err)
		}
	})
}

func TestBadFieldsOfATaskNameTheCause(t *testing.T) {
	for form, want := range map[string]string{
		"coverage=+":                "coverage: is required",
		"updateInterval=0":          "updateInterval: must be",
		"strategy=simple":           "strategy: must be",
		"margin=-1":                 "margin: must be",
		"margin=1,000":              "margin: must be",
		"margin=101km":              "margin: must be",
		"paused=maybe":              "paused: must be",
		"expirationDate=01/02/2030": "the day or the month first",
		"expirationDate=soon":       `expirationDate: "soon" is`,
	} {
		f, _ := formFields(form, taskFields...)
		if _, err := taskRequest(f); fault.CodeOf(err) != fault.Invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", form, err, want)
		}
	}
}
