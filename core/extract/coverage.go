package extract

import (
	"context"
	"errors"
	"time"

	"freshet/core/disk"
	"freshet/core/extract/internal/source"
	"freshet/core/fault"
	"freshet/core/osm/area"
	"freshet/core/osm/geofabrik"
)

// A polygon does not wait long for the index: its sources can be chosen later.
const polygonPatience, regionPatience = 3 * time.Second, time.Minute

// coverage is an area as a request gave it.
type coverage struct {
	area    *area.Area
	region  string
	sources source.Set
}

// box returns the area's text if WKT cannot stand for it.
func (c coverage) box() string {
	if text := c.area.String(); text != c.area.WKT() {
		return text
	}
	return ""
}

// readCoverage reads a geometry or finds a region.
func (s *Service) readCoverage(ctx context.Context, field *string) (c coverage, err error) {
	if text(field) == "" {
		return c, fault.Field("coverage", "is required: a polygon, a bounding box or a Geofabrik region")
	}
	if c.area, err = area.Parse([]byte(*field)); !errors.Is(err, area.ErrNoGeometry) {
		return c, blameCoverage(err)
	}
	index, err := s.index(ctx)
	if err != nil {
		return c, err
	}
	region, err := index.Find(text(field))
	if err == nil {
		c.region = region.ID
		c.area, err = region.Area()
	}
	return c, blameCoverage(err)
}

func blameCoverage(err error) error {
	if fault.CodeOf(err) == fault.Invalid {
		return fault.Field("coverage", "%w", err)
	}
	return err
}

func (s *Service) index(ctx context.Context) (*geofabrik.Index, error) {
	ctx, cancel := context.WithTimeout(ctx, regionPatience)
	defer cancel()
	return s.sources.Index(ctx)
}

// chooseEarly refuses an area that no source covers. It leaves the choice to a
// later round while the index is unreachable.
func (s *Service) chooseEarly(ctx context.Context, c *coverage) (err error) {
	ctx, cancel := context.WithTimeout(ctx, polygonPatience)
	defer cancel()
	if c.sources, err = s.sources.Choose(ctx, c.area, c.region); fault.CodeOf(err) == fault.Unavailable {
		return nil
	}
	return blameCoverage(err)
}

// Regions searches Geofabrik's regions, best match first.
func (s *Service) Regions(ctx context.Context, query string) ([]*geofabrik.Region, error) {
	index, err := s.index(ctx)
	if err != nil {
		return nil, err
	}
	return index.Search(query), nil
}

// Estimate is what adding an extract would take, in bytes.
type Estimate struct {
	Area     *area.Area // set even beside an error, if the coverage could be read
	Sources  []SourceNeed
	Download int64 // of the sources whose size is known
	Disk     int64 // that those take at their peak
	Free     int64
	Refusal  string // why the download would be refused, if it would
}

// SourceNeed is a source that an extract would be cut from.
type SourceNeed = source.Need

// Estimate says what a coverage needs, and downloads nothing.
func (s *Service) Estimate(ctx context.Context, field *string) (e Estimate, err error) {
	c, err := s.readCoverage(ctx, field)
	if err != nil {
		return e, err
	}
	e.Area = c.area
	if c.sources, err = s.sources.Choose(ctx, c.area, c.region); err != nil {
		return e, blameCoverage(err)
	}
	if e.Sources, err = s.sources.Needs(ctx, c.sources); err != nil {
		return e, err
	}
	for _, need := range e.Sources {
		if !need.OnDisk {
			e.Download += max(0, need.Size)
		}
	}
	e.Disk = source.Room(e.Download)
	if err := s.sources.Reserve(e.Disk); err != nil {
		e.Refusal = err.Error()
	}
	e.Free, err = disk.Free(s.cfg.DataDir)
	return e, err
}
