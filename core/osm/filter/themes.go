package filter

import (
	_ "embed"
	"slices"
	"strings"
	"unicode"

	"github.com/pelletier/go-toml/v2"

	"freshet/core/fault"
)

//go:embed themes.toml
var themesText []byte

// Theme is a filter with a name.
type Theme struct {
	Name, Description string
	Filter            *Filter
}

// Themes has every theme, in the order in which forms offer them.
var Themes = loadThemes()

// loadThemes panics, since the file is part of the program.
func loadThemes() (themes []Theme) {
	var file struct {
		Theme []struct {
			Name, Description string
			Expressions       []string
		}
	}
	if err := toml.Unmarshal(themesText, &file); err != nil {
		panic(err)
	}
	for _, theme := range file.Theme {
		f := &Filter{lines: []string{theme.Name}}
		for _, text := range theme.Expressions {
			e, err := parseExpression(text)
			if err != nil {
				panic(err)
			}
			f.expressions = append(f.expressions, e)
		}
		themes = append(themes, Theme{theme.Name, theme.Description, f})
	}
	return themes
}

// ParseThemes reads names that commas or spaces separate. It gives each theme once, in
// the order of Themes.
func ParseThemes(text string) (themes []Theme, err error) {
	asked := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	var names []string
	for _, theme := range Themes {
		names = append(names, theme.Name)
		if slices.Contains(asked, theme.Name) {
			themes = append(themes, theme)
		}
	}
	if i := slices.IndexFunc(asked, func(name string) bool { return !slices.Contains(names, name) }); i >= 0 {
		return nil, fault.New(fault.Invalid, "there is no theme %.40q; the themes are %s", asked[i], strings.Join(names, ", "))
	}
	return themes, nil
}
