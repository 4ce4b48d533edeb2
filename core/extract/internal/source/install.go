package source

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"freshet/core/disk"
	"freshet/core/osm"
	"freshet/core/osm/layer"
	"freshet/core/osm/pbf"
)

// installer makes a finished file the next generation of a source.
type installer struct {
	files    *files
	follower *Follower
	space    disk.Space
	log      *slog.Logger
}

// install makes a file the source and removes the earlier ones, or puts a patch above
// them. The file is the operator's own, or else an incoming one.
func (in *installer) install(ctx context.Context, r record, path string) error {
	return in.installChecked(ctx, r, path, func(*record, *layer.Layer) error { return nil })
}

func (in *installer) installChecked(ctx context.Context, r record, path string, check func(*record, *layer.Layer) error) error {
	if err := disk.MakeDir(in.files.folder(r.ID)); err != nil {
		return err
	}
	index := path + ".index"
	if path == in.files.localPath {
		index = in.files.indexPath(r.ID, 0)
	}
	opened, err := layer.Open(ctx, path, index)
	if err != nil {
		in.files.dropDamaged(err)
		return err
	}
	header := opened.File.Header
	if osm.InFuture(header.Time) {
		header.Time = time.Time{}
	}
	r.Sequence, r.Time = header.Sequence, cmp.Or(header.Time, opened.Newest)
	if err := cmp.Or(check(&r, opened), opened.Close()); err != nil {
		return err
	}
	if r.Time.IsZero() {
		return errors.New("the source does not say how old it is, in its header or on its objects; " +
			"set the time with `osmium cat --output-header=osmosis_replication_timestamp=...`")
	}
	if r.FeedURL == "" {
		// Done first if it can be, since extracts stand still until it is.
		brief, cancel := context.WithTimeout(ctx, handoverTimeout)
		defer cancel()
		_ = in.follower.findHandover(brief, &r)
	}
	if in.files.isReplaced(r) {
		return errBeingWritten
	}
	now := time.Now()
	added := generation{Size: opened.File.Size()}
	if path != in.files.localPath {
		added.Number = now.UnixMicro()
		_ = os.Rename(index, in.files.indexPath(r.ID, added.Number)) // a small file has none
		if err := cmp.Or(os.Rename(path, in.files.path(r.ID, added.Number)), disk.SyncDir(in.files.folder(r.ID))); err != nil {
			return err
		}
	}
	if header.Patch {
		r.Dailies = append(slices.Clone(r.Dailies), added)
	} else {
		r.Generation, r.Size, r.Dailies = added.Number, added.Size, nil
	}
	if err := in.files.save(ctx, r); err != nil {
		return err
	}
	in.log.Info("source ready", "source", r.ID, "dataTimestamp", r.Time, "objects", opened.Objects, "prepared", opened.HasSmallBlocks())
	return in.files.sweep(r, now)
}

// rewrite makes and installs a new generation of about the given size. fill may add to next.
func (in *installer) rewrite(ctx context.Context, next *record, size int64, header pbf.Header, fill func(*pbf.Writer) error) error {
	if err := cmp.Or(in.space.Check(size), disk.MakeDir(in.files.incoming(next.ID))); err != nil {
		return err
	}
	path := filepath.Join(in.files.incoming(next.ID), "moved.osm.pbf")
	err := disk.Write(path, func(file *os.File) error {
		_, err := pbf.Write(file, header, fill)
		return err
	})
	if err != nil {
		return err
	}
	return in.install(ctx, *next, path)
}
