package geofabrik

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/unicode/norm"

	"freshet/core/fault"
)

const (
	maxQueryBytes  = 300 // above any name or address
	maxSuggestions = 5
)

// AmbiguousError is in the chain of Find's error for a text that names several regions.
type AmbiguousError struct {
	Text    string
	Choices []*Region
}

// Error names each choice in a way that is not ambiguous itself.
func (e *AmbiguousError) Error() string {
	names := make([]string, len(e.Choices))
	for n, r := range e.Choices {
		if names[n] = r.ID; r.keys.id == fold(e.Text) {
			names[n] = r.Path
		}
	}
	return fmt.Sprintf("%q could be %s: give one of these", e.Text, either(names))
}

// Find returns the region that text names: by ID, path, address, name or ISO 3166 code.
// Case, accents and punctuation do not matter, but only an ID exactly as the index spells
// it wins over another region's name: "georgia" is the country, and "Georgia" is ambiguous.
// Every error is a fault.Invalid.
func (x *Index) Find(text string) (*Region, error) {
	if r, ok := x.byID[text]; ok {
		return r, nil
	}
	if len(text) > maxQueryBytes {
		return nil, fault.New(fault.Invalid, "no Geofabrik region has a name as long as %.40q...", text)
	}
	text = strings.TrimSpace(text)
	matches := x.matching(text)
	switch {
	case len(matches) == 0:
		return nil, fault.New(fault.Invalid, "no Geofabrik region is called %q", text)
	case matches[0].rank > sameCode:
		return nil, fault.New(fault.Invalid, "no Geofabrik region is called %q; did you mean %s?", text, list(matches[:min(len(matches), maxSuggestions)]))
	}
	if choices := bestOf(matches); len(choices) > 1 && choices[0].ID != text {
		return nil, fault.New(fault.Invalid, "%w", &AmbiguousError{text, choices})
	}
	return matches[0].region, nil
}

// bestOf returns the regions that match as well as the first, or that have its very name.
func bestOf(matches []match) (best []*Region) {
	for _, m := range matches {
		if m.rank == matches[0].rank || m.rank == sameName && m.region.Name == matches[0].region.Name {
			best = append(best, m.region)
		}
	}
	return best
}

// Search returns the regions that match q, best first, or all of them by ID if
// q is blank. Near spellings count only when nothing else matches.
func (x *Index) Search(q string) []*Region {
	if q = strings.TrimSpace(q); q == "" {
		return slices.Clone(x.regions)
	}
	if len(q) > maxQueryBytes {
		return nil
	}
	var regions []*Region
	for _, m := range x.matching(q) {
		regions = append(regions, m.region)
	}
	return regions
}

// The ways to match, best first.
const (
	sameID = iota
	samePath
	sameName
	sameCode
	startsName
	startsWord
	withinName
	withinPath
	misspelt // plus the number of edits
)

type match struct {
	region *Region
	rank   int
}

func (x *Index) matching(text string) []match {
	q := fold(pathOf(strings.ToLower(text)))
	if q == "" {
		return nil
	}
	if matches := x.ranked(q, keys.rank); len(matches) > 0 {
		return matches
	}
	return x.ranked(q, keys.nearness)
}

func (x *Index) ranked(q string, rank func(keys, string) (int, bool)) (matches []match) {
	for _, r := range x.regions {
		if n, ok := rank(r.keys, q); ok {
			matches = append(matches, match{r, n})
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(a.rank, b.rank) })
	return matches
}

func (k keys) rank(q string) (int, bool) {
	anyName := func(test func(name, q string) bool) bool {
		return slices.ContainsFunc(k.names, func(name string) bool { return test(name, q) })
	}
	switch {
	case q == k.id:
		return sameID, true
	case strings.Contains(q, "/") && (strings.HasSuffix("/"+k.path, "/"+q) || q == k.underParent):
		return samePath, true
	case slices.Contains(k.names, q):
		return sameName, true
	case slices.Contains(k.codes, q):
		return sameCode, true
	case anyName(strings.HasPrefix):
		return startsName, true
	case anyName(func(name, q string) bool { return strings.Contains(name, " "+q) }):
		return startsWord, true
	case anyName(strings.Contains):
		return withinName, true
	}
	return withinPath, strings.Contains("/"+k.path, "/"+q)
}

// nearness compares the last step of a path, and allows one slip in three letters.
func (k keys) nearness(q string) (int, bool) {
	q = q[strings.LastIndexByte(q, '/')+1:]
	edits := len(q)
	for _, name := range k.names {
		edits = min(edits, levenshtein.ComputeDistance(name, q))
	}
	return misspelt + edits, q != "" && edits <= (len(q)+2)/3
}

func list(matches []match) string {
	ids := make([]string, len(matches))
	for n, m := range matches {
		ids[n] = m.region.ID
	}
	return either(ids)
}

func either(names []string) string {
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " or " + names[last]
	}
	return names[0]
}

// keys are the folded texts by which a region is known.
type keys struct {
	id, path    string
	underParent string // "france/guyane"
	names       []string
	codes       []string // of ISO 3166
}

// keysOf also knows "Ukraine (with Crimea)" as Ukraine, and "Polynésie
// française (French Polynesia)" by either half.
func keysOf(r *Region) keys {
	name, remark, _ := strings.Cut(r.Name, "(")
	k := keys{id: fold(r.ID), path: fold(r.Path), underParent: fold(r.Parent + "/" + path.Base(r.ID))}
	k.names = []string{fold(path.Base(r.ID)), fold(r.Name), fold(name)}
	if remark = strings.TrimPrefix(remark, "a.k.a. "); remark != "" {
		k.names = append(k.names, fold(remark))
	}
	return k
}

// spellings are the letters that Unicode does not take apart, and "&".
var spellings = strings.NewReplacer("ß", "ss", "ł", "l", "ø", "o", "æ", "ae", "œ", "oe", "đ", "d", "ı", "i", "&", " and ")

// fold leaves lower-case words without accents, one space or slash apart.
func fold(text string) string {
	text = strings.Map(func(c rune) rune {
		switch {
		case unicode.Is(unicode.Mn, c):
			return -1
		case unicode.IsLetter(c) || unicode.IsDigit(c) || c == '/':
			return c
		}
		return ' '
	}, spellings.Replace(strings.ToLower(norm.NFKD.String(text))))
	steps := strings.Split(text, "/")
	for n, step := range steps {
		steps[n] = strings.Join(strings.Fields(step), " ")
	}
	return strings.Join(steps, "/")
}
