package settings

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"freshet/core/units"

	"github.com/alecthomas/kong"
)

// parseLine never quotes its text, so it suits secrets.
func parseLine(text string) (string, error) {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return "", errors.New("must be one line, with no control characters")
	}
	return text, nil
}

func parseName(text string) (string, error) { return strings.ToLower(text), nil }

func parseExtension(text string) (string, error) {
	extension := strings.TrimLeft(text, "*.")
	if extension == "" || strings.ContainsAny(extension, "./") {
		return "", fmt.Errorf("%q is not what follows the last dot of a name, such as zip", text)
	}
	return extension, nil
}

// parseAddress takes a bare port as one on loopback.
func parseAddress(text string) (string, error) {
	address := text
	if !strings.Contains(text, ":") {
		address = "127.0.0.1:" + text
	}
	_, port, _ := net.SplitHostPort(address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", fmt.Errorf("%q is not a host and port, such as 127.0.0.1:1234 or :8080", text)
	}
	return address, nil
}

// parseURL never quotes its text, which may hold a password.
func parseURL(text string) (string, error) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return "", errors.New("must be a URL that starts with http:// or https://")
	}
	return u.String(), nil
}

// parseBaseURL returns a URL with no final slash, whose scheme and host are
// spelt as a browser spells an origin.
func parseBaseURL(text string) (*url.URL, error) {
	if _, err := parseURL(text); err != nil {
		return nil, err
	}
	u, err := url.Parse(strings.TrimRight(text, "/"))
	if err != nil || u.User != nil || strings.ContainsAny(text, "?#") {
		return nil, errors.New("must have no user name, query or fragment")
	}
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	u.Host = strings.TrimSuffix(strings.ToLower(u.Host), defaultPort)
	return u, nil
}

// parseServer refuses credentials, because a catalyst's URL goes into every message.
func parseServer(text string) (string, error) {
	if _, err := parseBaseURL(text); err != nil {
		return "", fmt.Errorf("each item %w", err)
	}
	return strings.TrimRight(text, "/"), nil
}

// parseHost takes a URL, or a host with or without a port.
func parseHost(text string) (string, error) {
	address := text
	if !strings.Contains(text, "://") {
		address = "//" + text
	}
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" {
		return "", fmt.Errorf("%q is not a host or a URL", text)
	}
	return strings.ToLower(u.Hostname()), nil
}

// CheckHosts refuses a catalyst that is on none of the allowed hosts, if there are any.
func CheckHosts(servers, allowed []string) error {
	for _, server := range servers {
		if host, _ := parseHost(server); len(allowed) > 0 && !slices.Contains(allowed, host) {
			return fmt.Errorf("catalyst-urls: %s is not among ledger-allowed-hosts", host)
		}
	}
	return nil
}

// The pattern is strict because the host goes into the Content-Security-Policy.
var tileTemplate = regexp.MustCompile(`^(?i:https?)://(\{s\}\.)?[\w.-]+(:\d+)?/\S*\{z\}\S*$`)

// parseTiles returns "" for none.
func parseTiles(text string) (string, error) {
	if strings.EqualFold(text, "none") {
		return "", nil
	}
	if !tileTemplate.MatchString(text) {
		return "", errors.New("must be none, or a URL such as https://tiles.example.org/{z}/{x}/{y}.png")
	}
	return text, nil
}

func parseURLOrNone(text string) (string, error) {
	if strings.EqualFold(text, "none") {
		return "", nil
	}
	return parseURL(text)
}

func parseFile(text string) (string, error) {
	path := kong.ExpandPath(text)
	info, err := os.Stat(path)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, errors.Unwrap(err))
	}
	if !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a file", path)
	}
	return path, nil
}

// parseFolder accepts a folder that does not exist yet.
func parseFolder(text string) (string, error) {
	path := kong.ExpandPath(text)
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder", path)
	}
	return path, nil
}

func countUpTo(most int64) func(any) (int, error) {
	return func(value any) (int, error) {
		n, ok := asWholeNumber(value)
		if !ok || n < 1 || n > most {
			return 0, fmt.Errorf("%q is not a whole number from 1 to %d", fmt.Sprint(value), most)
		}
		return int(n), nil
	}
}

func parseSize(value any) (int64, error) {
	if bytes, ok := asWholeNumber(value); ok && bytes >= 0 {
		return bytes, nil
	}
	return units.ParseSize(fmt.Sprint(value))
}

var (
	leadingDays   = regexp.MustCompile(`^([0-9]{1,5}(?:\.[0-9]+)?)d`)
	maybeMonths   = regexp.MustCompile(`^[0-9.]+ *M$`)
	spacesByUnits = regexp.MustCompile(` *([a-z]+) *`)
)

// parseDuration is time.ParseDuration with days, in any case and spacing.
func parseDuration(value any) (time.Duration, error) {
	text, _ := value.(string)
	if maybeMonths.MatchString(text) {
		return 0, fmt.Errorf("%q could be minutes or months; write m for minutes, or d for days", text)
	}
	plain := spacesByUnits.ReplaceAllString(strings.ToLower(text), "$1")
	plain = leadingDays.ReplaceAllStringFunc(plain, func(match string) string {
		days, _ := strconv.ParseFloat(strings.TrimSuffix(match, "d"), 64) // the pattern has checked it
		return strconv.FormatFloat(days*24, 'f', 12, 64) + "h"
	})
	duration, err := time.ParseDuration(plain)
	if err != nil || duration <= 0 {
		return 0, fmt.Errorf("%q is not a length of time above zero, such as 90s, 15m, 12h or 30d", fmt.Sprint(value))
	}
	return duration, nil
}

// parseAge takes a bare number as seconds, and one that is not above 0 as no limit.
func parseAge(value any) (time.Duration, error) {
	if seconds, ok := asWholeNumber(value); ok && seconds <= math.MaxUint32 {
		return time.Duration(max(0, seconds)) * time.Second, nil
	}
	return parseDuration(value)
}

func parseLevel(text string) (level slog.Level, err error) {
	// Other loggers' words, which LOG_LEVEL may hold.
	synonyms := map[string]string{"all": "debug", "trace": "debug", "log": "info", "warning": "warn", "fatal": "error", "silent": "error"}
	text = cmp.Or(synonyms[strings.ToLower(text)], text)
	if level.UnmarshalText([]byte(text)) != nil {
		return 0, fmt.Errorf("%q is not debug, info, warn or error", text)
	}
	return level, nil
}

func parseLogFormat(text string) (string, error) {
	if format := strings.ToLower(text); format == "text" || format == "json" {
		return format, nil
	}
	return "", fmt.Errorf("%q is not text or json", text)
}
