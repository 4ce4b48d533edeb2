package extract

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"

	"freshet/core/cluster"
	"freshet/core/extract/internal/artifact"
	"freshet/core/extract/internal/catalog"
	"freshet/core/extract/internal/gis"
	"freshet/core/fault"
	"freshet/core/osm/replication"
	"freshet/core/store"
)

// So many diffs go to a store together, and so many in an extract's turn.
const exportedTogether, exportedInTurn = 100, 500

// errMoreDiffs ends a turn, so that a long history holds up no other extract.
var errMoreDiffs = errors.New("there are more diffs to export")

// exporter copies an extract to a store, under the paths that it has below /data and
// /replication, so that the store alone can serve its file and its feed.
type exporter struct {
	files   *artifact.Store
	to      store.Store
	nodeDir cluster.NodeDir
	reached map[int64]int64 // by extract: the last diff that is there, while its export is unfinished
}

// upload is a file for the store.
type upload struct {
	path string
	body io.Reader
	size int64
}

func textUpload(path string, text []byte) upload {
	return upload{path, bytes.NewReader(text), int64(len(text))}
}

// export writes the diffs, then the files, and then the state, so that nothing names
// what is not there yet.
func (x exporter) export(ctx context.Context, e Extract, derived []*gis.File) error {
	feed := fmt.Sprintf("replication/%d/", e.ID)
	for done, n := max(e.Announced, x.reached[e.ID]), 0; done < e.Current.Number; n += exportedTogether {
		if n == exportedInTurn {
			return errMoreDiffs
		}
		versions, err := x.files.Between(ctx, e.ID, done, e.Current.Number, exportedTogether)
		if err != nil || len(versions) == 0 {
			return cmp.Or(err, catalog.NoTask(e.ID))
		}
		if err := x.exportDiffs(ctx, e, feed, versions); err != nil {
			return err
		}
		done = versions[len(versions)-1].Number
		x.reached[e.ID] = done
	}
	file, err := x.files.Open(ctx, e.ID, e.Current.Number)
	if err != nil {
		return err
	}
	defer file.Close()
	sum, err := x.files.Checksum(ctx, e.ID, file)
	if err != nil {
		return err
	}
	name := path.Base(e.URL)
	uploads := []upload{{name, file, file.Size()}}
	for _, d := range derived {
		uploads = append(uploads, upload{GISURL(name, d.Spec.Format), io.NewSectionReader(d, 0, d.Size), d.Size})
	}
	if err := x.put(ctx, e, uploads...); err != nil {
		return err
	}
	err = x.put(ctx, e, textUpload(name+".md5", []byte(sum+"  "+name+"\n")), textUpload(feed+"state.txt", e.Current.State().Text()))
	if err == nil {
		delete(x.reached, e.ID)
	}
	return err
}

func (x exporter) exportDiffs(ctx context.Context, e Extract, feed string, versions []Version) error {
	var uploads []upload
	for _, v := range versions {
		diff, err := x.files.OpenDiff(ctx, e.ID, v.Number)
		if err == nil {
			defer diff.Close()
			uploads = append(uploads, upload{feed + replication.Path(v.Number) + ".osc.gz", diff, diff.Size()})
		} else if fault.CodeOf(err) != fault.NotFound { // the feed has a gap there too
			return err
		}
		uploads = append(uploads, textUpload(feed+replication.Path(v.Number)+".state.txt", v.State().Text()))
	}
	return x.put(ctx, e, uploads...)
}

func (x exporter) put(ctx context.Context, e Extract, uploads ...upload) error {
	work := fmt.Sprint("extract-", e.ID)
	var paths []string
	for _, u := range uploads {
		paths = append(paths, u.path)
	}
	for _, tag := range x.nodeDir.Tags(work) {
		_ = x.to.Discard(ctx, tag, paths) // needs rights that the copy does not
	}
	files, err := x.to.Begin(ctx, x.nodeDir.Tag(work))
	if err != nil {
		return err
	}
	defer files.Close()
	for _, u := range uploads {
		if err := files.Put(ctx, u.path, u.body, store.Info{Size: u.size}); err != nil {
			return err
		}
	}
	failures := files.Commit(ctx)
	for _, path := range paths {
		err = cmp.Or(err, failures[path])
	}
	return err
}
