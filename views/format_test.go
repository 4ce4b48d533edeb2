package views

import (
	"testing"
	"time"
)

func TestFigures(t *testing.T) {
	for _, c := range [][2]string{
		{squareKilometres(1e-7), "under 1 m²"},
		{squareKilometres(2.3e-5), "23 m²"},
		{squareKilometres(0.0099), "9,900 m²"},
		{squareKilometres(0.0123), "0.012 km²"},
		{squareKilometres(9.99), "10 km²"},
		{squareKilometres(1234.5), "1,235 km²"},
		{span(0), "0 s"},
		{span(119 * time.Second), "119 s"},
		{span(150 * time.Second), "2 min 30 s"},
		{span(-3 * time.Minute), "3 min"},
		{span(630 * time.Second), "10 min"},
		{span(150*time.Minute + time.Second), "2 h 30 min"},
		{span(60 * time.Hour), "2 days 12 h"},
		{exactSpan(time.Minute), "60 s"},
		{exactSpan(630 * time.Second), "10 min 30 s"},
		{exactSpan(day + time.Second), "24 h 1 s"},
		{relative(time.Now().Add(-150 * time.Second)), "2 min ago"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
