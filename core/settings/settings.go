// Package settings fills the tagged structs of a kong command line. A setting comes from
// its flag, its FRESHET_ variable, a replaced service's variable, the TOML file or its
// default, whichever is first.
package settings

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/alecthomas/kong"
	"github.com/pelletier/go-toml/v2"

	"freshet/core/textio"
)

const variablePrefix = "FRESHET_"

// Set holds, by name, the flags that are also variables and file keys:
// those in a group, in any command.
type Set map[string]*kong.Flag

// Of returns the settings of a command and of those below it.
func Of(node *kong.Node) Set {
	all := Set{}
	for _, flag := range node.Flags {
		if flag.Group != nil {
			all[flag.Name] = flag
		}
	}
	for _, child := range node.Children {
		maps.Copy(all, Of(child))
	}
	return all
}

// nearest returns the setting that name is probably a misspelling of, or "".
func (s Set) nearest(name string) (nearest string) {
	least := min(3, len(name)/3) + 1
	for _, known := range slices.Sorted(maps.Keys(s)) {
		distance := levenshtein.ComputeDistance(name, known)
		if strings.HasSuffix(known, "-"+name) || strings.HasSuffix(name, "-"+known) {
			distance = 1 // only a prefix is missing, or too much
		}
		if distance < least {
			nearest, least = known, distance
		}
	}
	return nearest
}

// WarnOfMisspellings names the variables that nearly match a setting. They are not
// errors, because the environment is not ours alone.
func (s Set) WarnOfMisspellings(log *slog.Logger) {
	for _, pair := range os.Environ() {
		variable, _, _ := strings.Cut(pair, "=")
		name, ours := strings.CutPrefix(variable, variablePrefix)
		if near := s.nearest(settingName(name)); ours && near != "" && variableName(near) != variable {
			log.Warn("ignoring an unknown variable", "name", variable, "nearest", variableName(near))
		}
	}
}

func getenv(variable string) string { return strings.TrimSpace(os.Getenv(variable)) }

func settingName(key string) string {
	return strings.ToLower(strings.ReplaceAll(strings.TrimSpace(key), "_", "-"))
}

func variableName(setting string) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(setting, "-", "_"))
}

// Variables returns a setting's variables, strongest first.
func Variables(flag *kong.Flag) []string {
	return append([]string{variableName(flag.Name)}, strings.Fields(flag.Tag.Get("also"))...)
}

// helpWithVariable is kong's formatter of a flag's help.
func helpWithVariable(value *kong.Value) string {
	if value.Flag == nil || value.Flag.Group == nil {
		return value.Help
	}
	return fmt.Sprintf("%s ($%s)", value.Help, variableName(value.Name))
}

// FileFlag adds --config to a command line, and fills the settings that no
// flag gave. Kong's own way lets the file beat the environment, takes an empty
// variable for a value, and passes over unknown keys.
type FileFlag struct {
	ConfigFile string `name:"config" placeholder:"FILE" help:"TOML file of settings. Flags and variables override it. ($$FRESHET_CONFIG)"`
}

// BeforeResolve is called by kong once it has read the flags.
func (*FileFlag) BeforeResolve(ctx *kong.Context) error {
	flags := ctx.Flags()
	option := flags[slices.IndexFunc(flags, func(flag *kong.Flag) bool { return flag.Name == "config" })]
	path := cmp.Or(ctx.FlagValue(option).(string), getenv(variableName(option.Name)))
	file := configFile{path: path, known: Of(ctx.Model.Node), values: map[string]any{}}
	if err := file.read(); err != nil {
		return err
	}
	ctx.AddResolver(kong.ResolverFunc(func(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
		return resolve(flag, file)
	}))
	return nil
}

// resolve returns a setting's value from the environment or the file, or nil.
func resolve(flag *kong.Flag, file configFile) (any, error) {
	if flag.Group == nil {
		return nil, nil
	}
	for _, variable := range Variables(flag) {
		if text := getenv(variable); text != "" {
			text = aliasValue(variable, text)
			return text, checkValue(flag, text, variable)
		}
	}
	if value := file.values[flag.Name]; value != nil && value != "" {
		return value, checkValue(flag, value, file.path)
	}
	return nil, nil
}

// aliasValue gives a replaced service's port the meaning that it had there: on every
// interface, unless that service had a variable for the host.
func aliasValue(variable, text string) string {
	switch {
	case strings.Contains(text, ":"):
	case variable == "SERVER_PORT":
		return ":" + text
	case variable == "HTTP_SERVER_PORT":
		return net.JoinHostPort(strings.Trim(os.Getenv("HTTP_SERVER_HOST"), " []"), text)
	}
	return text
}

// checkValue parses a value ahead of kong, to say where a bad one came from.
func checkValue(flag *kong.Flag, value any, source string) error {
	input := &kong.DecodeContext{Value: flag.Value, Scan: kong.Scan().PushTyped(value, kong.FlagValueToken)}
	if err := flag.Mapper.Decode(input, reflect.New(flag.Target.Type()).Elem()); err != nil {
		return fmt.Errorf("%w (set in %s)", err, source)
	}
	return nil
}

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
