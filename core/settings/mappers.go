package settings

import (
	"cmp"
	"errors"
	"log/slog"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/alecthomas/kong"

	"freshet/core/filesync"
)

const maxWorkers = 1024

// Options teaches kong the kinds of value that a field's "type" tag may name.
func Options() []kong.Option {
	return []kong.Option{
		kong.Vars{"cpus": strconv.Itoa(min(runtime.GOMAXPROCS(0), maxWorkers))},
		kong.ValueFormatter(helpWithVariable),
		kong.TypeMapper(reflect.TypeFor[time.Duration](), mapper(parseDuration)),
		kong.TypeMapper(reflect.TypeFor[slog.Level](), textMapper(parseLevel)),
		kong.NamedMapper("address", textMapper(parseAddress)),
		kong.NamedMapper("age", mapper(parseAge)),
		kong.NamedMapper("base-url", textMapper(parseBaseURL)),
		kong.NamedMapper("batch", mapper(countUpTo(filesync.MaxBatchSize))),
		kong.NamedMapper("concurrency", mapper(countUpTo(filesync.MaxConcurrency))),
		kong.NamedMapper("count", mapper(countUpTo(math.MaxInt32))),
		kong.NamedMapper("destinations", mapper(parseDestinations)),
		kong.NamedMapper("extensions", listMapper(parseExtension)),
		kong.NamedMapper("file", textMapper(parseFile)),
		kong.NamedMapper("folder", textMapper(parseFolder)),
		kong.NamedMapper("hosts", listMapper(parseHost)),
		kong.NamedMapper("line", textMapper(parseLine)),
		kong.NamedMapper("log-format", textMapper(parseLogFormat)),
		kong.NamedMapper("name", textMapper(parseName)),
		kong.NamedMapper("servers", listMapper(parseServer)),
		kong.NamedMapper("size", mapper(parseSize)),
		kong.NamedMapper("stores", mapper(parseStores)),
		kong.NamedMapper("tiles", textMapper(parseTiles)),
		kong.NamedMapper("url", textMapper(parseURL)),
		kong.NamedMapper("url-or-none", textMapper(parseURLOrNone)),
		kong.NamedMapper("workers", mapper(countUpTo(maxWorkers))),
	}
}

// mapper gives parse a value: text with no spaces around it, or any other type that
// the TOML file holds. Empty text stands for the default.
func mapper[T any](parse func(value any) (T, error)) kong.MapperFunc {
	return func(ctx *kong.DecodeContext, target reflect.Value) error {
		token, err := ctx.Scan.PopValue("a")
		if err != nil {
			return errors.New("needs a value; write one that starts with - after an equals sign")
		}
		if text, isText := token.Value.(string); isText {
			token.Value = cmp.Or(strings.TrimSpace(text), ctx.Value.Default)
		}
		if token.Value == "" {
			target.SetZero()
			return nil
		}
		value, err := parse(token.Value)
		target.Set(reflect.ValueOf(value))
		return err
	}
}

func textMapper[T any](parse func(text string) (T, error)) kong.MapperFunc {
	return mapper(func(value any) (zero T, err error) {
		text, err := asText(value)
		if err != nil {
			return zero, err
		}
		return parse(text)
	})
}

// listMapper drops an item that repeats an earlier one.
func listMapper(parse func(item string) (string, error)) kong.MapperFunc {
	return mapper(func(value any) (list []string, err error) {
		items, err := asList(value, strings.TrimSpace)
		for _, item := range items {
			if item, err = parse(item); err != nil {
				return nil, err
			} else if !slices.Contains(list, item) {
				list = append(list, item)
			}
		}
		return list, err
	})
}

// asText refuses a number, since TOML has lost its spelling: 1e3 and 1_000 are the same.
func asText(value any) (string, error) {
	switch value := value.(type) {
	case string:
		return strings.TrimSpace(value), nil
	case []any, map[string]any:
		return "", errors.New("takes one value, not a list or a table")
	}
	return "", errors.New("is text, so its value needs quotes")
}

// asWholeNumber takes one as TOML or as text.
func asWholeNumber(value any) (n int64, ok bool) {
	switch value := value.(type) {
	case float64:
		return int64(value), value == math.Trunc(value) && math.Abs(value) < math.MaxInt64
	case string:
		n, err := strconv.ParseInt(strings.ReplaceAll(value, "_", ""), 10, 64)
		return n, err == nil
	}
	n, ok = value.(int64)
	return n, ok
}

// asList takes a TOML array, or text: items with commas or spaces between, a JSON
// array, or [a b] as Helm writes a list. It applies spelling before it splits them.
func asList(value any, spelling func(string) string) (items []string, err error) {
	array, isArray := value.([]any)
	if text, _ := value.(string); strings.HasPrefix(text, "[") {
		array = []any{strings.TrimSuffix(text[1:], "]")}
	} else if !isArray {
		array = []any{value}
	}
	for _, element := range array {
		text, isText := element.(string)
		if !isText {
			return nil, errors.New("must be a list whose items are text, in quotes")
		}
		items = append(items, strings.FieldsFunc(spelling(text), func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,"'`, r) })...)
	}
	return items, nil
}
