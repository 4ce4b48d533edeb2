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
	"freshet/core/filesync/internal/listing"
	"freshet/core/store"
)

const maxChildren = 1000

// StoreInfo describes a store that requests may name.
type StoreInfo struct {
	Name, Location      string
	Kind                string // NFS or S3
	Source, Destination bool   // whether it is the default one
}

// Stores returns the stores, by name.
func (s *Service) Stores() (all []StoreInfo) {
	for _, name := range slices.Sorted(maps.Keys(s.stores.ByName)) {
		info := StoreInfo{name, s.stores.ByName[name].URL(""), "S3", name == s.defaults.Source, name == s.defaults.Destination}
		if s.stores.ByName[name].Kind() == store.Directory {
			info.Kind = "NFS"
		}
		all = append(all, info)
	}
	return all
}

// sourceOf picks a store by name, or else by kind.
func (s *Service) sourceOf(name, kind string) (string, error) {
	name, kind = strings.ToLower(name), strings.ToUpper(kind)
	if kind == "" {
		return cmp.Or(name, s.defaults.Source), nil
	}
	if kind != "NFS" && kind != "S3" {
		return "", fault.Field("modelType", "must be NFS or S3, not %.40q", kind)
	}
	var ofKind []string
	for _, info := range s.Stores() {
		if info.Kind == kind {
			ofKind = append(ofKind, info.Name)
		}
	}
	if wanted := cmp.Or(name, s.defaults.Source); slices.Contains(ofKind, wanted) {
		return wanted, nil
	}
	if len(ofKind) > 1 {
		ofKind = slices.DeleteFunc(ofKind, func(name string) bool { return name == s.defaults.Destination })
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

// Browse returns the first entries of a folder, and whether there are more.
func (s *Service) Browse(ctx context.Context, name, folder string) (children []store.Child, more bool, err error) {
	from, err := s.stores.Named("source", cmp.Or(strings.ToLower(name), s.defaults.Source))
	if err != nil {
		return nil, false, err
	}
	if folder, err = listing.ParsePath("path", folder); err != nil {
		return nil, false, err
	}
	children, more, err = from.Browse(ctx, folder, maxChildren)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, fault.New(fault.NotFound, "%w", err)
	} else if err != nil {
		return nil, false, fault.New(fault.Unavailable, "%w", err)
	}
	return children, more, nil
}
