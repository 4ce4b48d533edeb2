package filesync

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"freshet/core/fault"
	"freshet/core/filesync/internal/syncjob"
	"freshet/core/store"
)

const maxChildren = 1000

// StoreInfo describes a store that requests may name.
type StoreInfo struct {
	Name, Location      string
	Kind                string // NFS or S3
	Source, Destination bool   // whether it is the default one
}

// Stores are those that requests may name.
type Stores struct {
	stores              *syncjob.Stores
	source, destination string // the defaults
}

// List returns them by name.
func (s Stores) List() (all []StoreInfo) {
	for _, name := range slices.Sorted(maps.Keys(s.stores.ByName)) {
		info := StoreInfo{name, s.stores.ByName[name].URL(""), "S3", name == s.source, name == s.destination}
		if s.stores.ByName[name].Kind() == store.Directory {
			info.Kind = "NFS"
		}
		all = append(all, info)
	}
	return all
}

// sourceOf picks a store by name, or else by kind.
func (s Stores) sourceOf(name, kind string) (string, error) {
	name, kind = strings.ToLower(name), strings.ToUpper(kind)
	if kind == "" {
		return cmp.Or(name, s.source), nil
	}
	if kind != "NFS" && kind != "S3" {
		return "", fault.Field("modelType", "must be NFS or S3, not %.40q", kind)
	}
	var ofKind []string
	for _, info := range s.List() {
		if info.Kind == kind {
			ofKind = append(ofKind, info.Name)
		}
	}
	if wanted := cmp.Or(name, s.source); slices.Contains(ofKind, wanted) {
		return wanted, nil
	}
	if len(ofKind) > 1 {
		ofKind = slices.DeleteFunc(ofKind, func(name string) bool { return name == s.destination })
	}
	switch {
	case name != "":
		return "", fault.Field("modelType", "there is no %s store %.40q", kind, name)
	case len(ofKind) == 0:
		return "", fault.Field("modelType", "no %s store is configured", kind)
	case len(ofKind) > 1:
		return "", fault.Field("modelType", "%s are all %s stores; name one as source", strings.Join(ofKind, ", "), kind)
	}
	return ofKind[0], nil
}

// Folder is the start of a folder's own entries.
type Folder struct {
	Path     string
	Children []store.Child
	More     bool
}

// Browse returns the folder's path even if it cannot be read.
func (s Stores) Browse(ctx context.Context, name, path string) (folder Folder, err error) {
	name = cmp.Or(strings.ToLower(name), s.source)
	from, err := s.stores.Named("source", name)
	if err != nil {
		return folder, err
	}
	if folder.Path, err = s.stores.Resolve(ctx, "path", name, path); err != nil {
		return folder, err
	}
	folder.Children, folder.More, err = from.Browse(ctx, folder.Path, maxChildren)
	if errors.Is(err, fs.ErrNotExist) {
		return folder, fault.New(fault.NotFound, "%w", err)
	} else if err != nil {
		return folder, fault.New(fault.Unavailable, "%w", err)
	}
	return folder, nil
}
