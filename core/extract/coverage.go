package extract

import (
	"cmp"
	"context"
	"errors"
	"strings"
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
	named   source.Set // by the user, as its sources
	sources source.Set
}

// box returns the area's text if WKT cannot stand for it.
func (c coverage) box() string {
	if text := c.area.String(); text != c.area.WKT() {
		return text
	}
	return ""
}

func (c coverage) choice() source.Choice {
	return source.Choice{All: c.sources, Named: cmp.Or(c.named, source.Set(c.region))}
}

// readCoverage reads a request's area and the sources that it names.
func (s *Service) readCoverage(ctx context.Context, r Request) (c coverage, err error) {
	if c, err = s.readArea(ctx, r.Coverage); err == nil {
		c.named, err = s.readSources(ctx, text(r.Sources))
	}
	return c, err
}

// readArea reads a geometry or finds a region.
func (s *Service) readArea(ctx context.Context, field *string) (c coverage, err error) {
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

// readSources finds the regions of a list, which commas or line ends divide.
func (s *Service) readSources(ctx context.Context, list string) (named source.Set, err error) {
	if list == "" {
		return "", nil
	} else if s.cfg.Source != "" {
		return "", fault.Field("sources", "cannot be chosen, because this server cuts every task from its osm-source")
	}
	index, err := s.index(ctx)
	if err != nil {
		return "", err
	}
	for _, name := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == '\n' }) {
		if name = strings.TrimSpace(name); name == "" {
			continue
		}
		region, err := index.Find(name)
		if err != nil {
			return "", fault.Field("sources", "%w", err)
		}
		named = named.With(region.ID)
	}
	return named, nil
}

func blameCoverage(err error) error {
	if cause, ok := errors.AsType[*fault.Error](err); ok && cause.Code == fault.Invalid && cause.Field == "" {
		return fault.Field("coverage", "%w", err)
	}
	return err
}

func (s *Service) index(ctx context.Context) (*geofabrik.Index, error) {
	ctx, cancel := context.WithTimeout(ctx, regionPatience)
	defer cancel()
	return s.sources.Index(ctx)
}

// chooseEarly refuses an area that no source covers, or whose sources are past the
// budget. It leaves both to later rounds while the servers are unreachable.
func (s *Service) chooseEarly(ctx context.Context, c *coverage) (err error) {
	ctx, cancel := context.WithTimeout(ctx, polygonPatience)
	defer cancel()
	if c.sources, err = s.sources.Choose(ctx, c.area, c.choice().Named); fault.CodeOf(err) == fault.Unavailable {
		return nil
	} else if err == nil {
		err = s.sources.Afford(ctx, c.choice())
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
func (s *Service) Estimate(ctx context.Context, r Request) (e Estimate, err error) {
	c, err := s.readCoverage(ctx, r)
	if e.Area = c.area; err != nil {
		return e, err
	}
	if c.sources, err = s.sources.Choose(ctx, c.area, c.choice().Named); err != nil {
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
	if err := cmp.Or(s.sources.Afford(ctx, c.choice()), s.sources.Reserve(e.Disk)); err != nil {
		e.Refusal = err.Error()
	}
	e.Free, err = disk.Free(s.cfg.DataDir)
	return e, err
}
