package settings

import (
	"errors"
	"strings"
	"testing"
	"time"
)

// checkParser wants each text to give its value, and each of bad an error.
func checkParser[V any, T comparable](t *testing.T, parse func(V) (T, error), good map[string]T, bad ...string) {
	t.Helper()
	for text, want := range good {
		if got, err := parse(any(text).(V)); got != want || err != nil {
			t.Errorf("%q gave %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range bad {
		if got, err := parse(any(text).(V)); err == nil {
			t.Errorf("%q gave %v; want an error", text, got)
		}
	}
}

func TestParseDuration(t *testing.T) {
	checkParser(t, parseDuration, map[string]time.Duration{
		"30d": 720 * time.Hour, "30 D": 720 * time.Hour, "1.5d": 36 * time.Hour, "0.1d": 144 * time.Minute,
		"1d 12h": 36 * time.Hour, "1H30M": 90 * time.Minute, "250ms": 250 * time.Millisecond,
	}, "30", "0d", "-1h", "1M", "d", "1 5m", "1,5h", "999999d", "1w", "1d-1h")
}

func TestParseSize(t *testing.T) {
	checkParser(t, parseSize, map[string]int64{"256MB": 256e6, "1.5 gib": 3 << 29, "0": 0}, "1,5GB", "-1", "lots", "9EiB")
}

func TestParseAddress(t *testing.T) {
	checkParser(t, parseAddress, map[string]string{"8080": "127.0.0.1:8080", ":0": ":0", "[::1]:80": "[::1]:80"},
		"::1", "127.0.0.1", "http://localhost:80", "localhost:")
}

func TestParseBaseURL(t *testing.T) {
	parse := func(text string) (string, error) {
		u, err := parseBaseURL(text)
		if err != nil {
			return "", err
		}
		return u.String(), nil
	}
	checkParser(t, parse, map[string]string{
		"HTTPS://Example.ORG:443/OSM/": "https://example.org/OSM",
		"http://127.0.0.1:8080/":       "http://127.0.0.1:8080",
	}, "example.org", "http://", "http://example.org?a", "http://example.org/#a")
}

func FuzzParseDuration(f *testing.F) {
	f.Add("1.5d 12H")
	f.Fuzz(func(t *testing.T, text string) {
		duration, err := parseDuration(text)
		if err != nil {
			return
		}
		if again, err := parseDuration(duration.String()); again != duration || err != nil {
			t.Errorf("%q gave %v, which gave %v, %v", text, duration, again, err)
		}
	})
}

func FuzzSplitStores(f *testing.F) {
	f.Add("a=file:///x,y, b = s3://b")
	f.Fuzz(func(t *testing.T, text string) {
		table, _ := splitStores(text)
		for name, value := range table {
			if !strings.Contains(text, name) || !strings.Contains(text, value.(string)) {
				t.Fatalf("%q gave %q", text, table)
			}
		}
	})
}

func FuzzParseTOML(f *testing.F) {
	for _, seed := range []string{"a\u00a0= 1", "a = [\n", "a = [1,\n\n", "a =", "a = 1\r\na = 2", "[a\n", "a = \"\\"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := parseTOML(text); errors.Is(err, errNoBreakSpace) && !strings.Contains(text, "\u00a0") {
			t.Errorf("%q gave %v", text, err)
		}
	})
}
