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
	"freshet/core/osm/feed"
	"freshet/core/osm/pbf"
)

// draft is an extract's next version in the making: its file, and the diff from
// the version before.
type draft struct {
	service  *Service
	id       int64
	previous Version
	version  Version
	header   pbf.Header

	file, diffFile *disk.Draft
	out            *pbf.Writer
	diff           *feed.Diff
}

func (r *round) newDraft(e Extract, bounds osm.Box) (*draft, error) {
	return r.newDraftAt(e, bounds, r.standing.Sequence, r.standing.Time)
}

// newDraftAt starts a version whose data is that of a planet diff.
func (s *Service) newDraftAt(e Extract, bounds osm.Box, sequence int64, dataTime time.Time) (*draft, error) {
	if err := s.sources.Reserve(e.Current.Size); err != nil {
		return nil, err
	}
	file, err := disk.NewDraft(s.drafts())
	if err != nil {
		return nil, err
	}
	// The name is random so that a round that has lost its claim overwrites nothing.
	version := Version{
		Number: e.number + 1, name: fmt.Sprintf("%d-%.10s", e.number+1, rand.Text()), HasFile: true, encoding: currentEncoding,
		Sequence: sequence, DataTime: dataTime, FeedTime: after(e.Current.FeedTime, dataTime), Objects: e.Current.Objects,
	}
	header := pbf.Header{Bounds: bounds, Time: version.FeedTime, Sequence: version.Number, FeedURL: e.FeedURL}
	return &draft{
		service: s, id: e.ID, previous: e.Current, version: version, header: header, file: file, out: pbf.NewWriter(file.File, header),
	}, nil
}

// startDiff gives the version a diff, which is empty unless changes are reported.
func (d *draft) startDiff(step feed.Step) (err error) {
	if d.diffFile, err = disk.NewDraft(d.service.drafts()); err == nil {
		step.Time = d.version.FeedTime
		d.diff = feed.NewDiff(d.diffFile, step)
	}
	return err
}

// reporter returns the pbf.Report that fills the diff.
func (d *draft) reporter(ctx context.Context) pbf.Report {
	return func(action osm.Action, block *osm.Block, i int) error {
		switch action {
		case osm.Create:
			d.version.Created++
			d.version.Objects[block.Kind]++
		case osm.Modify:
			d.version.Modified++
		case osm.Delete:
			d.version.Deleted++
			d.version.Objects[block.Kind]--
		}
		return d.diff.Add(ctx, action, block, i)
	}
}

func (d *draft) differs() bool { return d.version.Created+d.version.Modified+d.version.Deleted > 0 }

// compare fills the diff from the step's older file and the finished one.
func (d *draft) compare(ctx context.Context, step feed.Step, layout pbf.Layout) error {
	fresh, err := pbf.Open(d.file.Name())
	if err != nil {
		return err
	}
	defer fresh.Close()
	fresh.SetLayout(layout)
	if err := d.startDiff(step); err != nil {
		return err
	}
	return pbf.Compare(ctx, step.Before, fresh, d.reporter(ctx))
}

// keep makes both files durable and returns the version. Nobody can see them
// until that is recorded.
func (d *draft) keep(ctx context.Context) (*Version, error) {
	if err := disk.MakeDir(d.service.folder(d.id)); err != nil {
		return nil, err
	}
	var syncs errgroup.Group
	syncs.Go(func() (err error) {
		if _, d.version.crc, err = crcOf(d.file.Name()); err == nil {
			d.version.Size, err = keepAs(d.file, d.service.filePath(d.id, d.version))
		}
		return err
	})
	if err := errors.Join(d.keepDiff(ctx), syncs.Wait()); err != nil {
		d.service.removeUnpublished(d.id, d.version)
		return nil, err
	}
	d.version.Published = time.Now()
	// Rounded up, so that it is also later than a download of the version before in this second.
	d.version.LastModified = after(d.previous.LastModified, d.version.Published.Add(time.Second))
	return &d.version, nil
}

func (d *draft) keepDiff(ctx context.Context) error {
	// Numbers jump at a restore. A follower may then hold a lost version that the diff does not fit.
	if d.diff == nil || d.version.Number != d.previous.Number+1 {
		return nil
	}
	err := d.diff.Close(ctx)
	if errors.Is(err, feed.ErrOlderVersion) {
		d.service.log.Warn("no diff can lead to a version; those who follow its feed must download it again", "task", d.id, "error", err)
		return nil
	} else if err == nil {
		d.version.DiffSize, err = keepAs(d.diffFile, d.service.diffPath(d.id, d.version))
	}
	return err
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
