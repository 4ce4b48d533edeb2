package tile

import (
	"maps"

	"freshet/core/osm/change"
	"freshet/core/osm/feature"
)

// Patch holds the objects that have changed since an Index was made, with nil for those that
// are no longer drawn. It never changes, and the nil Patch is empty.
type Patch map[objectKey]record

// With returns the patch after further changes.
func (p Patch) With(list *change.List) Patch {
	next, w := make(Patch, len(p)+len(list.Changes)), recorder{}
	maps.Copy(next, p)
	for i := range list.Changes {
		c := &list.Changes[i]
		key, o := objectKey{c.Kind, c.ID}, &c.New
		next[key] = nil
		if o.Shape == nil || len(o.Block.TagsOf(o.Index)) == 0 {
			continue
		}
		if f := (&feature.Feature{Block: o.Block, Index: o.Index, Geometry: *o.Shape}); f.IsMain() {
			next[key] = w.appendRecord(nil, f)
		}
	}
	return next
}
