package listing

import (
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"freshet/core/fault"
	"freshet/core/store"
)

const (
	maxPatterns      = 100
	maxPatternLength = 500
	// Each pair of braces and each ** multiplies the work of a match.
	maxBranchings = 4
)

// ParsePatterns returns globs for paths below the job's folder. One with no
// slash stands for a name at any depth.
func ParsePatterns(field string, texts []string) (patterns []string, err error) {
	for _, text := range texts {
		if len(text) > maxPatterns*maxPatternLength || !utf8.ValidString(text) {
			return nil, fault.Field(field, "is too long, or is not UTF-8 text")
		}
		for _, pattern := range splitAtCommas(text) {
			if pattern = strings.TrimRight(strings.TrimSpace(pattern), "/"); pattern == "" {
				continue
			}
			if err := checkPattern(field, pattern, len(patterns)); err != nil {
				return nil, err
			}
			if !strings.Contains(pattern, "/") {
				pattern = "**/" + pattern
			}
			patterns = append(patterns, strings.TrimPrefix(strings.TrimPrefix(pattern, "./"), "/"))
		}
	}
	return patterns, nil
}

func checkPattern(field, pattern string, earlier int) error {
	switch {
	case earlier == maxPatterns:
		return fault.Field(field, "has more than %d patterns", maxPatterns)
	case len(pattern) > maxPatternLength || strings.Count(pattern, "{")+strings.Count(pattern, "**") > maxBranchings:
		return fault.Field(field, "a pattern may have %d bytes, and %d of { and **; %.40q has more", maxPatternLength, maxBranchings, pattern)
	case !doublestar.ValidatePattern(pattern):
		return fault.Field(field, "%q is not a pattern such as *.b3dm or Data/**/*.json", pattern)
	}
	return nil
}

// splitAtCommas leaves alone the commas in braces and brackets, and escaped ones.
func splitAtCommas(text string) (parts []string) {
	braces, inBrackets, start := 0, false, 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case inBrackets || c == '[':
			inBrackets = c != ']'
		case c == '{':
			braces++
		case c == '}':
			braces--
		case c == ',' && braces == 0:
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	return append(parts, text[start:])
}

// Filter chooses among the files of a listing. It is stored as JSON.
type Filter struct {
	Include   []string `json:"include,omitempty"`
	Exclude   []string `json:"exclude,omitempty"`
	Blacklist []string `json:"blacklist,omitempty"` // extensions
}

// Empty reports whether the filter wants everything.
func (f Filter) Empty() bool { return len(f.Include)+len(f.Exclude)+len(f.Blacklist) == 0 }

// Wants takes a path below the job's folder.
func (f Filter) Wants(file string) bool {
	extension := strings.TrimPrefix(path.Ext(file), ".")
	blacklisted := slices.ContainsFunc(f.Blacklist, func(banned string) bool { return strings.EqualFold(banned, extension) })
	return !blacklisted && !matchesAny(f.Exclude, file) && (len(f.Include) == 0 || matchesAny(f.Include, file))
}

// MayHold reports whether the filter could want a file in a folder, whatever its name.
func (f Filter) MayHold(folder string) bool {
	const anyName = "\x00\x00\x00\x00\x00\x00\x00\x00\x00" // only a wildcard matches it
	return !matchesAny(f.Exclude, folder+"/"+anyName) && (len(f.Include) == 0 || slices.ContainsFunc(f.Include, func(pattern string) bool {
		base, rest := doublestar.SplitPattern(pattern)
		if !strings.ContainsAny(rest, `*?[{\`) {
			base = path.Join(base, rest)
		}
		return base == "." || Within(folder, base) || Within(base, folder)
	}))
}

// wantsIn takes an entry of a folder's listing.
func (f Filter) wantsIn(folder string, file File) bool {
	if f.Empty() {
		return true
	}
	below := strings.TrimPrefix(file.Path, Join(folder, ""))
	if file.Type == store.Folder && file.Problem != "" {
		return f.MayHold(below)
	}
	return f.Wants(below)
}

// Spell gives patterns as ParsePatterns takes them. A slash keeps the space at either end of one.
func Spell(patterns []string) []string {
	spelt := make([]string, len(patterns))
	for i, pattern := range patterns {
		switch name, anyDepth := strings.CutPrefix(pattern, "**/"); {
		case anyDepth && !strings.Contains(name, "/") && !startsWithSpace(name):
			pattern = name
		case !strings.Contains(pattern, "/") || strings.HasPrefix(pattern, "./") || strings.HasPrefix(pattern, "/") || startsWithSpace(pattern):
			pattern = "/" + pattern
		}
		if pattern != strings.TrimSpace(pattern) {
			pattern += "/"
		}
		spelt[i] = pattern
	}
	return spelt
}

func startsWithSpace(text string) bool { return strings.IndexFunc(text, unicode.IsSpace) == 0 }

// matchesAny also tries the folders above the file.
func matchesAny(patterns []string, file string) bool {
	for _, pattern := range patterns {
		for end := len(file); end > 0; end = strings.LastIndexByte(file[:end], '/') {
			if doublestar.MatchUnvalidated(pattern, file[:end]) {
				return true
			}
		}
	}
	return false
}
