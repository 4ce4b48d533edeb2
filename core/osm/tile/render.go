package tile

import (
	"cmp"
	"slices"
)

// maxThinned is the most features in a tile below FullZoom. The smallest of the least important go.
const maxThinned = 20_000

// Render returns a tile of the index with the patch applied. One without features has no bytes.
func (x *Index) Render(id ID, patch Patch) ([]byte, error) {
	records, err := x.recordsOf(id, patch)
	if err != nil {
		return nil, err
	}
	var layers [len(Layers)]layerEncoder
	shapes := shapeEncoder{id: id}
	for _, r := range records {
		layers[r.layer()].add(r, &shapes)
	}
	var tile []byte
	for n := range layers {
		tile = layers[n].appendTo(tile, Layers[n])
	}
	return tile, nil
}

// recordsOf returns what a tile shows, the larger first so that it does not hide the smaller.
func (x *Index) recordsOf(id ID, patch Patch) (records []record, err error) {
	reach, thinned := id.reach(), id.Z < FullZoom
	var changed [FullZoom + 1][]record
	for _, r := range patch {
		if r != nil && r.bounds().meets(reach) {
			changed[r.zoom()] = append(changed[r.zoom()], r)
		}
	}
	for zoom := range min(id.Z, FullZoom) + 1 {
		found, err := x.find(zoom, reach)
		if err != nil {
			return nil, err
		}
		found = append(slices.DeleteFunc(found, patch.replaces), changed[zoom]...)
		slices.SortFunc(found, largerFirst)
		if records = append(records, found...); thinned && len(records) >= maxThinned {
			return records[:maxThinned], nil
		}
	}
	return records, nil
}

func (p Patch) replaces(r record) bool {
	_, changed := p[r.key()]
	return changed
}

func largerFirst(a, b record) int {
	if order := cmp.Compare(b.bounds().side(), a.bounds().side()); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.key().kind, b.key().kind), cmp.Compare(a.key().id, b.key().id))
}
