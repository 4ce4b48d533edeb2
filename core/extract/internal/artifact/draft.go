package artifact

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"freshet/core/disk"
	"freshet/core/osm"
	"freshet/core/osm/feed"
	"freshet/core/osm/pbf"
)

// Draft is an extract's next version in the making.
type Draft struct {
	Out *pbf.Writer

	writer  *Writer
	next    Next
	version Version
	header  pbf.Header
	objects [3]int64 // by osm.Kind
	packs   *packWriter
	record  *recordWriter
	planet  planetEvents
	touched touched
}

// NewDraft starts a fresh cut. Fill Out and call FinishCut, and Close it in any case.
func (w *Writer) NewDraft(next Next, bounds osm.Box) (*Draft, error) {
	if err := w.store.cfg.Space.Check(next.Previous.Size); err != nil {
		return nil, err
	}
	return w.newDraft(next, bounds, nil), nil
}

func (w *Writer) newDraft(next Next, bounds osm.Box, base *content) *Draft {
	previous := next.Previous
	// The name is random so that a round that has lost its claim overwrites nothing.
	version := Version{
		Number: next.Number, Name: fmt.Sprintf("%d-%.10s", next.Number, rand.Text()), HasFile: true, Encoding: CurrentEncoding,
		Sequence: next.Planet.Sequence, DataTime: next.Planet.Time, FeedTime: after(previous.FeedTime, next.Planet.Time),
	}
	header := pbf.Header{Bounds: bounds, Time: version.FeedTime, Sequence: version.Number, FeedURL: next.FeedURL}
	packs := newPackWriter(w.store.cfg.Drafts, version.Name, base)
	return &Draft{
		Out: pbf.NewWriter(packs, header), writer: w, next: next, version: version, header: header, packs: packs,
		planet: planetEvents{next: next}, objects: [3]int64{previous.Nodes, previous.Ways, previous.Relations},
	}
}

// reporter returns what takes the changes from a file to this version.
func (d *Draft) reporter(ctx context.Context, before *pbf.File, recut bool) pbf.Report {
	return func(c pbf.Change) error {
		// Only now, since many updates turn out to change nothing.
		if d.record == nil {
			if err := d.startRecord(ctx, before, recut); err != nil {
				return err
			}
		}
		switch block, _ := c.Object(); c.Action {
		case osm.Create:
			d.version.Created++
			d.objects[block.Kind]++
		case osm.Modify:
			d.version.Modified++
		case osm.Delete:
			d.version.Deleted++
			d.objects[block.Kind]--
		}
		d.touched.add(c)
		return cmp.Or(d.planet.add(ctx, c), d.record.add(ctx, c))
	}
}

func (d *Draft) startRecord(ctx context.Context, before *pbf.File, recut bool) error {
	deletes, err := d.writer.keptDeletes(ctx, d.next.ID)
	if err == nil {
		d.record, err = newRecordWriter(d.packs.dir, feed.Step{
			Time: d.version.FeedTime, Before: before, Data: d.next.Data, Deletes: deletes, Recut: recut, Complete: d.next.Complete,
		})
	}
	return err
}

func (d *Draft) differs() bool { return d.record != nil }

// keep makes the files durable. previous is nil if there is no file that the changes lead from.
func (d *Draft) keep(ctx context.Context, previous *content) (*Pending, error) {
	d.version.Size = d.packs.content().size
	files, err := d.packs.finish()
	if err != nil {
		return nil, err
	}
	if err := d.finishRecord(ctx, previous); err != nil {
		return nil, err
	}
	files[d.version.Name+recordSuffix] = d.record.file
	p := d.pending(previous, slices.Collect(maps.Keys(files)))
	folder := d.writer.store.path(p.id)
	if err = disk.MakeDir(folder); err == nil {
		err = disk.KeepAll(folder, files)
	}
	if err != nil {
		d.writer.Discard(p)
		return nil, err
	}
	p.Published = time.Now()
	// Rounded up, so that it is also later than a download of the version before in this second.
	p.LastModified = after(d.next.Previous.LastModified, p.Published.Add(time.Second))
	return p, nil
}

func (d *Draft) finishRecord(ctx context.Context, previous *content) (err error) {
	if d.record == nil {
		if d.record, err = newRecordWriter(d.packs.dir, feed.Step{}); err != nil {
			return err
		}
	}
	// Some clients replay from before their file, so the first version has an empty diff. A later
	// one has none if the file before it is lost, or if numbers have jumped at a restore: a
	// follower may then hold a lost version that the diff does not fit.
	hasDiff := d.version.Number == 1 || previous != nil && d.version.Number == d.next.Previous.Number+1
	if err := d.record.diff.Close(ctx); errors.Is(err, feed.ErrOlderVersion) {
		d.writer.store.log.Warn("no diff can lead to a version; those who follow its feed must download it again", "task", d.next.ID, "error", err)
		hasDiff = false
	} else if err != nil {
		return err
	}
	if err := d.planet.lookUp(ctx); err != nil {
		return err
	}
	parents, err := d.touched.parents(ctx, d.next.Data)
	if err != nil {
		return err
	}
	d.version.MassDeleted = d.planet.massDeleted()
	var from *manifest
	if previous != nil {
		from = previous.manifest
	}
	if d.version.DiffSize, d.version.HistorySize, err = d.record.finish(from, &d.packs.manifest, &d.planet, parents); !hasDiff {
		d.version.DiffSize = 0
	}
	return err
}

func (d *Draft) pending(previous *content, files []string) *Pending {
	p := &Pending{Version: d.version, id: d.next.ID, manifest: &d.packs.manifest, files: files, leadsBack: previous != nil}
	p.Nodes, p.Ways, p.Relations = d.objects[osm.Node], d.objects[osm.Way], d.objects[osm.Relation]
	for _, pack := range p.manifest.Packs {
		p.PackSize += pack.Size
	}
	if old, err := d.writer.store.manifest(p.id, d.next.Previous); err == nil { // or else its packs are left to Sweep
		for _, pack := range old.Packs {
			if !slices.Contains(p.manifest.Packs, pack) {
				p.retired = append(p.retired, pack.Name)
			}
		}
	}
	return p
}

// Close removes what the draft has not kept.
func (d *Draft) Close() {
	d.packs.discard()
	if d.record != nil {
		d.record.discard()
	}
}
