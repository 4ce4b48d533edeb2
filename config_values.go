package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/url"
	"os"
	"reflect"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"

	"freshet/core/filesync"
)

const maxWorkers = 1024

// settingOptions teaches kong the kinds of value that settings have.
func settingOptions() []kong.Option {
	return []kong.Option{
		kong.Vars{"cpus": strconv.Itoa(min(runtime.GOMAXPROCS(0), maxWorkers))},
		kong.ValueFormatter(helpWithVariable),
		kong.TypeMapper(reflect.TypeFor[time.Duration](), mapper(parseDuration)),
		kong.TypeMapper(reflect.TypeFor[slog.Level](), mapper(parseLevel)),
		kong.NamedMapper("address", mapper(parseAddress)),
		kong.NamedMapper("age", mapper(parseAge)),
		kong.NamedMapper("base-url", mapper(parseBaseURL)),
		kong.NamedMapper("batch", mapper(countUpTo(filesync.MaxBatchSize))),
		kong.NamedMapper("concurrency", mapper(countUpTo(filesync.MaxConcurrency))),
		kong.NamedMapper("count", mapper(countUpTo(math.MaxInt32))),
		kong.NamedMapper("extensions", mapper(parseExtensions)),
		kong.NamedMapper("file", mapper(parseFile)),
		kong.NamedMapper("folder", mapper(parseFolder)),
		kong.NamedMapper("hosts", mapper(parseHosts)),
		kong.NamedMapper("line", mapper(parseLine)),
		kong.NamedMapper("log-format", mapper(parseLogFormat)),
		kong.NamedMapper("name", mapper(parseName)),
		kong.NamedMapper("servers", mapper(parseServers)),
		kong.NamedMapper("size", mapper(parseSize)),
		kong.NamedMapper("tiles", mapper(parseTiles)),
		kong.NamedMapper("url", mapper(parseURL)),
		kong.NamedMapper("workers", mapper(countUpTo(maxWorkers))),
	}
}

// mapper gives parse a value's text with no spaces around it. Empty text
// stands for the default.
func mapper[T any](parse func(string) (T, error)) kong.MapperFunc {
	return func(ctx *kong.DecodeContext, target reflect.Value) error {
		token, err := ctx.Scan.PopValue("a")
		if err != nil {
			return errors.New("needs a value; write one that starts with - after an equals sign")
		}
		text := cmp.Or(strings.TrimSpace(token.String()), ctx.Value.Default)
		if text == "" {
			target.SetZero()
			return nil
		}
		value, err := parse(text)
		target.Set(reflect.ValueOf(value))
		return err
	}
}

// parseLine never quotes its text, so it suits secrets.
func parseLine(text string) (string, error) {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return "", errors.New("must be one line, with no control characters")
	}
	return text, nil
}

func parseName(text string) (string, error) { return strings.ToLower(text), nil }

// parseList takes commas, spaces, a JSON array, or [a b] as Helm writes a list.
func parseList(text string) []string {
	if inner, bracketed := strings.CutPrefix(text, "["); bracketed {
		text = strings.TrimSuffix(inner, "]")
	}
	return strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,"'`, r) })
}

func parseExtensions(text string) (extensions []string, err error) {
	for _, item := range parseList(text) {
		extension := strings.TrimLeft(item, "*.")
		if extension == "" || strings.ContainsAny(extension, "./") {
			return nil, fmt.Errorf("%q is not what follows the last dot of a name, such as zip", item)
		}
		extensions = append(extensions, extension)
	}
	return extensions, nil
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

// The host goes into the Content-Security-Policy.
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

func countUpTo(most int) func(string) (int, error) {
	return func(text string) (int, error) {
		n, err := strconv.Atoi(strings.ReplaceAll(text, "_", ""))
		if err != nil || n < 1 || n > most {
			return 0, fmt.Errorf("%q is not a whole number from 1 to %d", text, most)
		}
		return n, nil
	}
}

// parseSize refuses commas, since 1,5GB would be read as 15GB.
func parseSize(text string) (int64, error) {
	size, err := humanize.ParseBytes(text)
	if err != nil || size > math.MaxInt64 || strings.Contains(text, ",") {
		return 0, fmt.Errorf("%q is not a size, such as 256MB or 1.5GiB", text)
	}
	return int64(size), nil
}

var (
	leadingDays   = regexp.MustCompile(`^([0-9]{1,5}(?:\.[0-9]+)?)d`)
	maybeMonths   = regexp.MustCompile(`^[0-9.]+ *M$`)
	spacesByUnits = regexp.MustCompile(` *([a-z]+) *`)
)

// parseDuration is time.ParseDuration with days, in any case and spacing.
func parseDuration(text string) (time.Duration, error) {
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
		return 0, fmt.Errorf("%q is not a length of time above zero, such as 90s, 15m, 12h or 30d", text)
	}
	return duration, nil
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
