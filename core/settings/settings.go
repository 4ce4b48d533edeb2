// Package settings fills the tagged structs of a kong command line. A setting comes from
// its flag, its FRESHET_ variable, a replaced service's variable, the TOML file or its
// default, whichever is first.
package settings

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/alecthomas/kong"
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
