package testenv

import (
	"fmt"
	"testing"
	"time"
)

// Eventually tries until there is nothing to complain of. In a benchmark it pauses for
// a hundredth of the time so far, so that it blurs a measurement by no more.
func Eventually(tb testing.TB, complaint func() string) {
	tb.Helper()
	patience, tries := 2*time.Minute, time.Duration(10)
	if _, isBenchmark := tb.(*testing.B); isBenchmark {
		patience, tries = 20*time.Minute, 100
	}
	for began := time.Now(); ; time.Sleep(min(max(2*time.Millisecond, time.Since(began)/tries), 200*time.Millisecond)) {
		if text := complaint(); text == "" {
			return
		} else if time.Since(began) > patience {
			tb.Fatalf("after %v: %s", patience, text)
		}
	}
}

// Unless returns a complaint for Eventually, or "" if all is good.
func Unless(good bool, format string, args ...any) string {
	if good {
		return ""
	}
	return fmt.Sprintf(format, args...)
}
