// Package listing finds the files that a sync copies, and the order in which they may
// land: a 3D Tiles tileset comes after all that it names. It knows no database and no job.
package listing

import (
	"context"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"freshet/core/fault"
	"freshet/core/store"
)

const maxPath = 4096

// Source is the part of a store that a sync copies.
type Source struct {
	Store  store.Store
	Folder string
	Paths  []string // if not nil, only these files, and the folder is not listed
	Filter Filter
}

// List visits every file, whether or not the filter wants it.
func (s Source) List(ctx context.Context, visit func(File) error) error {
	if s.Paths != nil {
		return s.listNamed(ctx, visit)
	}
	return s.Store.List(ctx, s.Folder, func(e store.Entry) error {
		return visit(File{Path: e.Path, Size: e.Size, Modified: toNanos(e.Modified), Changed: toNanos(e.Changed), ETag: e.ETag, Problem: e.Problem})
	})
}

// listNamed takes the paths as below the folder. Store Trigger's begin with that
// folder instead, which is understood unless it holds one of its own name.
func (s Source) listNamed(ctx context.Context, visit func(File) error) error {
	folder := s.Folder
	if folder != "" && !slices.ContainsFunc(s.Paths, func(path string) bool { return !strings.HasPrefix(path, folder+"/") }) {
		if nested, err := s.Store.Probe(ctx, Join(folder, folder)); err != nil {
			return err
		} else if !nested {
			folder = ""
		}
	}
	for _, path := range s.Paths {
		if err := visit(File{Path: Join(folder, path), Named: true}); err != nil {
			return err
		}
	}
	return nil
}

// Wants reports whether a listed file passes the filter.
func (s Source) Wants(f File) bool {
	return s.Filter.Wants(strings.TrimPrefix(f.Path, Join(s.Folder, "")))
}

// Failure is a file that did not reach the destination.
type Failure struct{ Path, Reason string }

// CountFiles gives "1 file" or "1,024 files".
func CountFiles(n int64) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(n), "file", "")
}

// Join does no cleaning, which would change a key.
func Join(folder, path string) string {
	if folder == "" {
		return path
	}
	return folder + "/" + path
}

// ParsePath checks a path that a request gives. It returns "" for the top of a store.
func ParsePath(field, text string) (string, error) {
	if len(text) > maxPath || !utf8.ValidString(text) {
		return "", fault.Field(field, "must be UTF-8 text of at most %d bytes", maxPath)
	}
	if text == "" || text == "." || text == "./" {
		return "", nil
	}
	path := strings.TrimRight(strings.TrimPrefix(text, "./"), "/")
	if store.CheckPath(path) != nil {
		return "", fault.Field(field, "must be a path inside the store, with no leading slash and no empty, . or .. part; %.100q is not", text)
	}
	return path, nil
}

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
	depth, start := 0, 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case ',':
			if depth == 0 {
				parts, start = append(parts, text[start:i]), i+1
			}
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

// Wants takes a path below the job's folder.
func (f Filter) Wants(file string) bool {
	extension := strings.TrimPrefix(path.Ext(file), ".")
	blacklisted := slices.ContainsFunc(f.Blacklist, func(banned string) bool { return strings.EqualFold(banned, extension) })
	return !blacklisted && !matchesAny(f.Exclude, file) && (len(f.Include) == 0 || matchesAny(f.Include, file))
}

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
