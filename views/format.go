package views

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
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

func counted[N int | int64](n N, noun string) string {
	return count(int64(n)) + " " + english.PluralWord(int(n), noun, "")
}

func size(n int64) string { return humanize.Bytes(uint64(max(0, n))) }

func squareKilometres(n float64) string {
	if n < 10 {
		return fmt.Sprintf("%.2g km²", n)
	}
	return count(int64(n+0.5)) + " km²"
}

func exact(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

// span gives a length of time in its one most telling unit.
func span(d time.Duration) string {
	switch d = d.Abs(); {
	case d < 100*time.Second:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < 100*time.Minute:
		return fmt.Sprintf("%d min", d.Round(time.Minute)/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%d h", d.Round(time.Hour)/time.Hour)
	}
	return counted(int64(d.Round(24*time.Hour)/(24*time.Hour)), "day")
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
		return "in " + span(wait)
	}
	return age(t) + " ago"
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
