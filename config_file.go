package main

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strconv"

	"github.com/alecthomas/kong"
	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// configFile is a TOML file's values, by setting.
type configFile struct {
	path   string
	values map[string]any
}

// readConfigFile returns an empty file for an empty path.
func readConfigFile(path string, known settings) (*configFile, error) {
	file := &configFile{path: path, values: map[string]any{}}
	if path == "" {
		return file, nil
	}
	content, err := os.ReadFile(kong.ExpandPath(path))
	if err != nil {
		return nil, fmt.Errorf("read the config file: %w", err)
	}
	table, err := parseTOML(content)
	if err == nil {
		err = file.add("", table, known)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

func parseTOML(content []byte) (table map[string]any, err error) {
	if content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content); err != nil {
		return nil, err
	}
	// Text copied from a web page has no-break spaces, which nobody can see to mend.
	err = toml.Unmarshal(bytes.ReplaceAll(content, []byte("\u00a0"), []byte(" ")), &table)
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		// Not the line itself, which may hold a secret.
		line, column := syntax.Position()
		return nil, fmt.Errorf("line %d, column %d: %w", line, column, err)
	}
	return table, err
}

// add takes in a table. One that is not itself a setting prefixes its keys, so
// "workers" under [osm] is osm-workers.
func (f *configFile) add(prefix string, table map[string]any, known settings) (err error) {
	for _, key := range slices.Sorted(maps.Keys(table)) {
		name := prefix + settingName(key)
		inner, isTable := table[key].(map[string]any)
		switch {
		case f.values[name] != nil:
			err = fmt.Errorf("%s is set twice", name)
		case known[name] != nil:
			f.values[name], err = flagValue(known[name], table[key])
		case isTable:
			err = f.add(name+"-", inner, known)
		case known.nearest(name) != "":
			err = fmt.Errorf("unknown setting %q; did you mean %q?", name, known.nearest(name))
		default:
			err = fmt.Errorf("unknown setting %q", name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// flagValue turns a TOML value into the text that a flag would give. A setting
// whose type is a kong.MapperValue gets tables and arrays as they are.
func flagValue(flag *kong.Flag, value any) (any, error) {
	if _, decodes := flag.Target.Addr().Interface().(kong.MapperValue); decodes {
		return value, nil
	}
	switch value := value.(type) {
	case string:
		return value, nil
	case []any:
		if flag.Target.Kind() == reflect.Slice {
			return fmt.Sprint(value), nil // which parseList reads
		}
		return nil, fmt.Errorf("%s takes one value, not a list or a table", flag.Name)
	case map[string]any:
		return nil, fmt.Errorf("%s takes one value, not a list or a table", flag.Name)
	}
	if flag.Target.Kind() == reflect.String {
		// TOML has already lost how it was spelt: 1e3 and 1_000 are one number.
		return nil, fmt.Errorf("%s is text, so its value needs quotes", flag.Name)
	}
	if number, ok := value.(float64); ok {
		return strconv.FormatFloat(number, 'f', -1, 64), nil
	}
	return fmt.Sprint(value), nil
}
