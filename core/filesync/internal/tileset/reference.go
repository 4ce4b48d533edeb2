package tileset

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// Reference is a file that a tileset names, or with implicit tiling a template for many.
type Reference struct{ Path string }

var variable = regexp.MustCompile(`\{(level|x|y|z)\}`)

// IsTemplate reports whether the path has variables, such as {level}.
func (r Reference) IsTemplate() bool {
	return strings.Contains(r.Path, "{") && variable.MatchString(r.Path)
}

// Pattern matches the paths that a template stands for.
func (r Reference) Pattern() *regexp.Regexp {
	parts := variable.Split(strings.ToValidUTF8(r.Path, "\ufffd"), -1)
	for i, part := range parts {
		parts[i] = regexp.QuoteMeta(part)
	}
	return regexp.MustCompile("^" + strings.Join(parts, `\d+`) + "$")
}

var tileExtensions = []string{".b3dm", ".i3dm", ".pnts", ".cmpt", ".glb", ".gltf", ".vctr", ".geom", ".subtree", ".terrain"}

// IsTile goes by a file's name. Any other file that a tileset names may be a tileset
// itself, since every name is allowed for one.
func IsTile(name string) bool {
	return slices.Contains(tileExtensions, strings.ToLower(path.Ext(name)))
}

// IsJSON goes by a file's name.
func IsJSON(name string) bool { return strings.EqualFold(path.Ext(name), ".json") }

// SuggestsModel reports whether a file is named like a tile or a tileset.
func SuggestsModel(name string) bool {
	return IsTile(name) || strings.Contains(strings.ToLower(path.Base(name)), "tileset")
}
