package standin

import (
	"crypto/md5"
	"fmt"
	"strings"

	"freshet/core/osm"
	"freshet/core/osm/model"
	"freshet/core/osm/pbf"
	"freshet/core/osm/replication"
)

type region struct {
	id       string
	box      osm.Box
	sequence int64
	extract  model.World
}

// SourcePath returns where a region's file is served.
func SourcePath(id string) string { return "/" + id + "-latest.osm.pbf" }

// AddRegion lists a region, and publishes it as the world now stands.
func (p *Planet) AddRegion(id string, box osm.Box) {
	p.mu.Lock()
	p.regions = append(p.regions, &region{id: id, box: box, sequence: 4_956})
	p.mu.Unlock()
	p.CutRegion(id)
}

// CutRegion does Geofabrik's daily work: a new file, and the diff from the last.
// It returns the objects of that file.
func (p *Planet) CutRegion(id string) model.World {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range p.regions {
		if r.id != id {
			continue
		}
		head, before := p.feeds[0].head, r.extract
		r.sequence, r.extract = r.sequence+1, p.world.Cut(r.box.Contains, true)
		p.publish("/"+id+"-updates", replication.State{Sequence: r.sequence, Time: head.Time, Planet: head.Sequence}, before.Changes(r.extract))
		file, _ := r.extract.Encode(pbf.Header{Bounds: r.box, Time: head.Time, Sequence: r.sequence}) // to memory
		p.files[SourcePath(id)] = file
		p.files[SourcePath(id)+".md5"] = fmt.Appendf(nil, "%x  %s\n", md5.Sum(file), SourcePath(id)[1:])
		return r.extract
	}
	return nil
}

func (p *Planet) index(origin string) []byte {
	const feature = `{"type":"Feature","properties":{"id":%[1]q,"name":%[1]q,"urls":{"pbf":%[2]q,"updates":%[3]q}},` +
		`"geometry":{"type":"MultiPolygon","coordinates":[[[[%[4]s,%[5]s],[%[6]s,%[5]s],[%[6]s,%[7]s],[%[4]s,%[7]s],[%[4]s,%[5]s]]]]}}`
	degrees := func(coordinate int32) []byte { return osm.AppendDegrees(nil, coordinate) }
	features := make([]string, len(p.regions))
	for i, r := range p.regions {
		features[i] = fmt.Sprintf(feature, r.id, origin+SourcePath(r.id), origin+"/"+r.id+"-updates",
			degrees(r.box.Min.Lon), degrees(r.box.Min.Lat), degrees(r.box.Max.Lon), degrees(r.box.Max.Lat))
	}
	return []byte(`{"type":"FeatureCollection","features":[` + strings.Join(features, ",") + `]}`)
}
