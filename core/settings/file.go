package settings

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/pelletier/go-toml/v2"

	"freshet/core/textio"
)

// configFile is a TOML file. With no path it is empty.
type configFile struct {
	path   string
	known  Set
	values map[string]any // by setting, with the types that TOML gave them
}

func (f configFile) read() error {
	if f.path == "" {
		return nil
	}
	content, err := os.ReadFile(kong.ExpandPath(f.path))
	if err != nil {
		return fmt.Errorf("read the config file: %w", err)
	}
	table, err := parseTOML(string(textio.Decode(content)))
	if err == nil {
		err = f.add("", table)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", f.path, err)
	}
	return nil
}

// add takes in a table. One that is not itself a setting prefixes its keys, so
// "workers" under [osm] is osm-workers.
func (f configFile) add(prefix string, table map[string]any) (err error) {
	for _, key := range slices.Sorted(maps.Keys(table)) {
		name, value := prefix+settingName(key), table[key]
		inner, isTable := value.(map[string]any)
		switch flag := f.known[name]; {
		case f.values[name] != nil:
			err = fmt.Errorf("%s is set twice", name)
		case flag != nil && flag.IsBool() && (value == int64(0) || value == int64(1)):
			f.values[name] = value == int64(1)
		case flag != nil:
			f.values[name] = value
		case isTable:
			err = f.add(name+"-", inner)
		case f.known.nearest(name) != "":
			err = fmt.Errorf("unknown setting %q; did you mean %q?", name, f.known.nearest(name))
		default:
			err = fmt.Errorf("unknown setting %q", name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Text copied from a web page has no-break spaces, which look like ordinary ones.
var (
	errNoBreakSpace      = errors.New("there is a no-break space (U+00A0) outside quotes; type an ordinary space in its place")
	unquotedNoBreakSpace = regexp.MustCompile(`^[^"'#]*\x{a0}`)
)

// parseTOML gives the position of an error but not its line, which may hold a secret.
func parseTOML(text string) (table map[string]any, err error) {
	err = toml.Unmarshal([]byte(text), &table)
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := syntax.Position()
		if unquotedNoBreakSpace.MatchString(strings.Split(text, "\n")[line-1][column-1:]) {
			err = errNoBreakSpace
		}
		return nil, fmt.Errorf("line %d, column %d: %w", line, column, err)
	}
	return table, err
}
