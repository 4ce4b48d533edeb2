package main

import (
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// settingLines returns the pattern's second group by its first, which must name
// every setting once.
func settingLines(t *testing.T, path, pattern string) map[string]string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	lines := map[string]string{}
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(content), -1) {
		names, lines[match[1]] = append(names, match[1]), match[2]
	}
	slices.Sort(names)
	if want := slices.Sorted(maps.Keys(allSettings())); !slices.Equal(names, want) {
		t.Fatalf("%s has\n%q, want\n%q", path, names, want)
	}
	return lines
}

func TestExampleFileMatchesConfig(t *testing.T) {
	const example = "freshet.example.toml"
	setVariables(t)
	if got, want := mustLoad(t, "--config", example), mustLoad(t); !reflect.DeepEqual(got, want) {
		t.Errorf("the example gives\n%+v, but the defaults are\n%+v", got, want)
	}

	var uncommented strings.Builder
	for name, value := range settingLines(t, example, `(?m)^(?:# )?([a-z-]+) = (.*)$`) {
		uncommented.WriteString(name + " = " + value + "\n")
	}
	mustLoad(t, "--config", writeConfig(t, uncommented.String()), "--osm-source", example)
}

func TestManualMatchesConfig(t *testing.T) {
	rows := settingLines(t, "docs/settings.md", "(?m)^\\| `([a-z-]+)` \\| (.*)$")
	for name, flag := range allSettings() {
		// A default in backquotes is literal; any other is described in words.
		literal := flag.Default != "" && name != "osm-workers"
		if row := rows[name]; strings.HasPrefix(row, "`") != literal || literal && !strings.HasPrefix(row, "`"+flag.Default+"` |") {
			t.Errorf("%s has the default %q, but the manual says %s", name, flag.Default, row)
		}
		for _, alias := range variablesOf(flag)[1:] {
			if !strings.Contains(rows[name], alias) {
				t.Errorf("the manual does not say that %s sets %s", alias, name)
			}
		}
	}
}
