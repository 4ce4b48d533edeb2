package extract

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"freshet/core/disk"
	"freshet/core/osm"
	"freshet/core/osm/layer"
	"freshet/core/osm/osc"
	"freshet/core/osm/pbf"
)

// draft is an extract's next version in the making: its file, and the diff from
// the version before.
type draft struct {
	service *Service
	id      int64
	version Version
	header  pbf.Header

	file, diffFile *disk.Draft
	out            *pbf.Writer
	diff           *osc.Writer
	tombstones     tombstones
}

func (r *round) newDraft(e Extract, bounds osm.Box) (*draft, error) {
	if err := r.sources.Reserve(e.Current.Size); err != nil {
		return nil, err
	}
	file, err := disk.NewDraft(r.drafts())
	if err != nil {
		return nil, err
	}
	// The name is random so that a round that has lost its claim overwrites nothing.
	version := Version{
		Number: e.number + 1, name: fmt.Sprintf("%d-%.10s", e.number+1, rand.Text()), HasFile: true,
		Sequence: r.standing.Sequence, DataTime: r.standing.Time, Objects: e.Current.Objects,
	}
	header := pbf.Header{Bounds: bounds, Time: version.DataTime, Sequence: version.Number, FeedURL: e.FeedURL}
	return &draft{
		service: r.Service, id: e.ID, version: version, header: header, file: file, out: pbf.NewWriter(file.File, header),
		tombstones: tombstones{changes: layer.NewView(r.standing.ChangedSince(e.Sequence)...)},
	}, nil
}

func (d *draft) startDiff() (err error) {
	if d.diffFile, err = disk.NewDraft(d.service.drafts()); err == nil {
		d.diff = osc.NewWriter(d.diffFile)
	}
	return err
}

// reporter returns the pbf.Report that fills the diff.
func (d *draft) reporter(ctx context.Context) pbf.Report {
	return func(action osm.Action, block *osm.Block, i int) (err error) {
		switch action {
		case osm.Create:
			d.version.Created++
			d.version.Objects[block.Kind]++
		case osm.Modify:
			d.version.Modified++
		case osm.Delete:
			d.version.Deleted++
			d.version.Objects[block.Kind]--
			if block, err = d.tombstones.of(ctx, block, i); err != nil {
				return err
			}
			i = 0
		}
		return d.diff.Write(action, block, i)
	}
}

func (d *draft) differs() bool { return d.version.Created+d.version.Modified+d.version.Deleted > 0 }

// compareWith fills the diff from an older file and the finished one.
func (d *draft) compareWith(ctx context.Context, old *pbf.File, layout pbf.Layout) error {
	fresh, err := pbf.Open(d.file.Name())
	if err != nil {
		return err
	}
	defer fresh.Close()
	fresh.SetLayout(layout)
	if err := d.startDiff(); err != nil {
		return err
	}
	return pbf.Compare(ctx, old, fresh, d.reporter(ctx))
}

// keep makes both files durable and gives the version to the outcome. Nobody
// can see them until that is recorded.
func (d *draft) keep(o *outcome) error {
	if err := disk.MakeDir(d.service.folder(d.id)); err != nil {
		return err
	}
	filePath, diffPath := d.service.filePath(d.id, d.version), d.service.diffPath(d.id, d.version)
	var syncs errgroup.Group
	syncs.Go(func() (err error) {
		d.version.Size, err = keepAs(d.file, filePath)
		return err
	})
	if d.diff != nil {
		syncs.Go(func() (err error) {
			if err = d.diff.Close(); err == nil {
				d.version.DiffSize, err = keepAs(d.diffFile, diffPath)
			}
			return err
		})
	}
	if err := syncs.Wait(); err != nil {
		d.service.removeUnpublished(d.id, d.version)
		return err
	}
	d.version.Published = time.Now()
	o.version = &d.version
	return nil
}

func keepAs(file *disk.Draft, path string) (size int64, err error) {
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), file.Keep(path)
}

func (d *draft) discard() {
	d.file.Discard()
	if d.diffFile != nil {
		d.diffFile.Discard()
	}
}

func (s *Service) removeUnpublished(id int64, v Version) {
	s.logLeftover(errors.Join(os.RemoveAll(s.filePath(id, v)), os.RemoveAll(s.diffPath(id, v))))
	_ = os.Remove(s.folder(id)) // succeeds only if it is empty, as after a delete
}
