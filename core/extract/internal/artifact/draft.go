package artifact

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"freshet/core/disk"
	"freshet/core/osm"
	"freshet/core/osm/feed"
	"freshet/core/osm/pbf"
)

// Draft is an extract's next version in the making: its file, and the diff from
// the version before.
type Draft struct {
	Out *pbf.Writer

	writer  *Writer
	next    Next
	version Version
	header  pbf.Header
	objects [3]int64 // by osm.Kind

	file, diffFile *disk.Draft
	diff           *feed.Diff
}

// NewDraft starts a version. Fill Out and call FinishCut, and Close it in any case.
func (w *Writer) NewDraft(next Next, bounds osm.Box) (*Draft, error) {
	previous := next.Previous
	if err := w.store.cfg.Space.Check(previous.Size); err != nil {
		return nil, err
	}
	file, err := disk.NewDraft(w.store.cfg.Drafts)
	if err != nil {
		return nil, err
	}
	// The name is random so that a round that has lost its claim overwrites nothing.
	version := Version{
		Number: next.Number, Name: fmt.Sprintf("%d-%.10s", next.Number, rand.Text()), HasFile: true, Encoding: CurrentEncoding,
		Sequence: next.Planet.Sequence, DataTime: next.Planet.Time, FeedTime: after(previous.FeedTime, next.Planet.Time),
	}
	header := pbf.Header{Bounds: bounds, Time: version.FeedTime, Sequence: version.Number, FeedURL: next.FeedURL}
	return &Draft{
		Out: pbf.NewWriter(file.File, header), writer: w, next: next, version: version, header: header, file: file,
		objects: [3]int64{previous.Nodes, previous.Ways, previous.Relations},
	}, nil
}

// startDiff gives the version a diff from a file, which is empty unless changes are reported.
func (d *Draft) startDiff(ctx context.Context, before *pbf.File, recut bool) error {
	deletes, err := d.writer.keptDeletes(ctx, d.next.ID)
	if err != nil {
		return err
	}
	if d.diffFile, err = disk.NewDraft(d.writer.store.cfg.Drafts); err == nil {
		d.diff = feed.NewDiff(d.diffFile, feed.Step{
			Time: d.version.FeedTime, Before: before, Data: d.next.Data, Deletes: deletes, Recut: recut, Complete: d.next.Complete,
		})
	}
	return err
}

// reporter returns the pbf.Report that fills the diff.
func (d *Draft) reporter(ctx context.Context) pbf.Report {
	return func(action osm.Action, block *osm.Block, i int) error {
		switch action {
		case osm.Create:
			d.version.Created++
			d.objects[block.Kind]++
		case osm.Modify:
			d.version.Modified++
		case osm.Delete:
			d.version.Deleted++
			d.objects[block.Kind]--
		}
		return d.diff.Add(ctx, action, block, i)
	}
}

func (d *Draft) differs() bool { return d.version.Created+d.version.Modified+d.version.Deleted > 0 }

// compare fills the diff from an older file and the finished one.
func (d *Draft) compare(ctx context.Context, old *pbf.File, layout pbf.Layout) error {
	fresh, err := pbf.Open(d.file.Name())
	if err != nil {
		return err
	}
	defer fresh.Close()
	fresh.SetLayout(layout)
	if err := d.startDiff(ctx, old, true); err != nil {
		return err
	}
	return pbf.Compare(ctx, old, fresh, d.reporter(ctx))
}

// keep makes both files durable and returns the version. Nobody can see them
// until that is recorded.
func (d *Draft) keep(ctx context.Context, layout pbf.Layout) (*Version, error) {
	if err := disk.MakeDir(d.writer.store.folder(d.next.ID)); err != nil {
		return nil, err
	}
	var syncs errgroup.Group
	syncs.Go(func() (err error) {
		if _, d.version.CRC, err = crcOf(d.file.Name()); err == nil {
			d.version.Size, err = keepAs(d.file, d.writer.store.filePath(d.next.ID, d.version.Name))
		}
		return err
	})
	if err := errors.Join(d.keepDiff(ctx), syncs.Wait()); err != nil {
		d.writer.Discard(d.next.ID, d.version)
		return nil, err
	}
	d.writer.layouts.Store(d.next.ID, knownLayout{d.version.Name, layout})
	d.version.Nodes, d.version.Ways, d.version.Relations = d.objects[osm.Node], d.objects[osm.Way], d.objects[osm.Relation]
	d.version.Published = time.Now()
	// Rounded up, so that it is also later than a download of the version before in this second.
	d.version.LastModified = after(d.next.Previous.LastModified, d.version.Published.Add(time.Second))
	return &d.version, nil
}

func (d *Draft) keepDiff(ctx context.Context) error {
	// Numbers jump at a restore. A follower may then hold a lost version that the diff does not fit.
	if d.diff == nil || d.version.Number != d.next.Previous.Number+1 {
		return nil
	}
	err := d.diff.Close(ctx)
	if errors.Is(err, feed.ErrOlderVersion) {
		d.writer.store.log.Warn("no diff can lead to a version; those who follow its feed must download it again", "task", d.next.ID, "error", err)
		return nil
	} else if err == nil {
		d.version.DiffSize, err = keepAs(d.diffFile, d.writer.store.diffPath(d.next.ID, d.version.Name))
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

// Close removes what the draft has not kept.
func (d *Draft) Close() {
	d.file.Discard()
	if d.diffFile != nil {
		d.diffFile.Discard()
	}
}
