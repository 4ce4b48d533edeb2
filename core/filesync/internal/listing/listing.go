// Package listing finds the files that a sync copies, and the order in which they may
// land: a 3D Tiles tileset comes after all that it names. It knows no database and no job.
package listing

import (
	"context"
	"slices"
	"strings"
	"unicode/utf8"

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
	return s.Store.List(ctx, s.Folder, func(e store.Entry) error { return visit(fileOf(e)) })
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
func (s Source) Wants(f File) bool { return s.Filter.wantsIn(s.Folder, f) }

// Failure is a file that did not reach the destination.
type Failure struct{ Path, Reason string }

// Join does no cleaning, which would change a key.
func Join(folder, path string) string {
	if folder == "" {
		return path
	}
	return folder + "/" + path
}

// Within reports whether a path is a folder, or is below it.
func Within(path, folder string) bool {
	return path == folder || strings.HasPrefix(path, Join(folder, ""))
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
