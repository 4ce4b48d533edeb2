package extract

import (
	"testing"
	"time"
)

func TestDatesAsPeopleTypeThem(t *testing.T) {
	for want, spellings := range map[string][]string{
		"2030-05-01T00:00:00Z": {"2030-05-01", "2030-5-1", "2030/05/01", "20300501", "01.05.2030", "1 may 2030", "May 1, 2030", "2030-05-01T00:00:00.000Z"},
		"2030-05-01T10:30:00Z": {
			"2030-05-01T10:30", "2030-05-01  10:30:00", "2030-05-01t10:30:00z", "2030-05-01T12:30:00+02:00", "2030-05-01T12:30:00 02:00",
			"2030-05-01T12:30:00 0200", "2030-05-01 05:30:00 -05:00", "Wed, 01 May 2030 10:30:00 GMT", "2030-05-01 10:30 UTC",
		},
	} {
		for _, text := range spellings {
			if got, err := parseDate(text); err != nil || got.Format(time.RFC3339) != want {
				t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
			}
		}
	}
}

func FuzzParseDate(f *testing.F) {
	f.Add("2030-05-01T12:30:00 02:00")
	f.Add("9999-12-31T23:00:00-05:00")
	f.Fuzz(func(t *testing.T, text string) {
		date, err := parseDate(text)
		if err != nil || text == "" {
			return
		}
		if again, err := parseDate(date.Format(time.RFC3339Nano)); err != nil || !again.Equal(date) {
			t.Errorf("%q is %v, which reads back as %v, %v", text, date, again, err)
		}
	})
}
