package change

import (
	"slices"

	"freshet/core/osm"
	"freshet/core/osm/filter"
)

// Themes has a bit for each of filter.Themes.
type Themes uint32

// ThemesOf returns the set of some themes.
func ThemesOf(themes []filter.Theme) (set Themes) {
	for n, theme := range filter.Themes {
		if slices.Contains(themes, theme) {
			set |= 1 << n
		}
	}
	return set
}

// Names lists the themes in their usual order.
func (t Themes) Names() []string {
	names := []string{}
	for n, theme := range filter.Themes {
		if t&(1<<n) != 0 {
			names = append(names, theme.Name)
		}
	}
	return names
}

func addThemes(changes []Change) {
	matchers := map[*osm.Block][]*filter.Matcher{}
	for i := range changes {
		for _, o := range []*Object{&changes[i].Old, &changes[i].New} {
			if !o.hasTags() {
				continue
			}
			if matchers[o.Block] == nil {
				for _, theme := range filter.Themes {
					matchers[o.Block] = append(matchers[o.Block], theme.Filter.For(o.Block))
				}
			}
			for n, matcher := range matchers[o.Block] {
				if matcher.Matches(o.Index) {
					o.Themes |= 1 << n
				}
			}
		}
	}
}
