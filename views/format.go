package views

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"freshet/core/units"

	"github.com/dustin/go-humanize"
)

const nothing = "–"

// tone is the class that colours a state. Its word always goes with it.
type tone string

const (
	plain tone = ""
	quiet tone = "quiet"
	good  tone = "good"
	busy  tone = "busy"
	warn  tone = "warn"
	bad   tone = "bad"
)

func (t tone) when(condition bool) tone {
	if condition {
		return t
	}
	return plain
}

func count(n int64) string { return humanize.Comma(n) }

func counted[N int | int64](n N, noun string) string { return units.Counted(n, noun) }

func size(n int64) string { return units.Size(n) }

func squareKilometres(n float64) string {
	switch metres := n * 1e6; {
	case metres < 1:
		return "under 1 m²"
	case n < 0.01:
		return count(int64(metres+0.5)) + " m²"
	case n < 10:
		return fmt.Sprintf("%.2g km²", n)
	}
	return count(int64(n+0.5)) + " km²"
}

func exact(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

const day = 24 * time.Hour

// unitOf returns the largest unit of which a length of time has at least two, and the next smaller one.
func unitOf(d time.Duration) (unit, smaller time.Duration) {
	switch {
	case d >= 2*day:
		return day, time.Hour
	case d >= 2*time.Hour:
		return time.Hour, time.Minute
	case d >= 2*time.Minute:
		return time.Minute, time.Second
	}
	return time.Second, time.Second
}

// exactSpan gives a length of time to the second, as a setting needs.
func exactSpan(d time.Duration) string {
	var parts []string
	largest, _ := unitOf(d)
	for _, unit := range []struct {
		length time.Duration
		name   string
	}{{day, "days"}, {time.Hour, "h"}, {time.Minute, "min"}, {time.Second, "s"}} {
		if unit.length <= largest && d >= unit.length {
			parts, d = append(parts, count(int64(d/unit.length))+" "+unit.name), d%unit.length
		}
	}
	return cmp.Or(strings.Join(parts, " "), "0 s")
}

// span gives a length of time in one unit, or in two if one could be off by a tenth.
func span(d time.Duration) string {
	d = d.Abs()
	if unit, smaller := unitOf(d); d < 10*unit {
		return exactSpan(d.Truncate(smaller))
	}
	return roughSpan(d)
}

// roughSpan gives the whole units that have passed.
func roughSpan(d time.Duration) string {
	unit, _ := unitOf(d.Abs())
	return exactSpan(d.Abs().Truncate(unit))
}

// brief is span for a time that may be under a few seconds.
func brief(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < 10*time.Second:
		return fmt.Sprintf("%.1f s", d.Seconds())
	}
	return span(d)
}

func relative(t time.Time) string {
	if wait := time.Until(t); wait >= time.Second {
		return "in " + roughSpan(wait)
	} else if t.IsZero() {
		return nothing
	}
	return roughSpan(time.Since(t)) + " ago"
}

func age(t time.Time) string {
	if t.IsZero() {
		return nothing
	}
	return span(time.Since(t))
}

// shortID keeps the end of a hash, since all begin alike.
func shortID(id string) string {
	if len(id) <= 24 {
		return id
	}
	return id[:13] + "…" + id[len(id)-6:]
}
