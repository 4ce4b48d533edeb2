package e2e

import (
	"cmp"
	"runtime"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"freshet/core/osm"
	"freshet/core/osm/pbf"
)

// BenchmarkCut cuts with no index built beforehand, beside both peers.
func BenchmarkCut(b *testing.B) {
	w := benchWorld(b)
	b.Run("town", func(b *testing.B) { benchmarkCut(b, w.source(), w.towns(1)[0].file(b)) })
	b.Run("country", func(b *testing.B) { benchmarkCut(b, w.source(), w.country().file(b)) })
}

func benchmarkCut(b *testing.B, source, polygon string) {
	var ours cost
	var ourFile string
	var walls []time.Duration
	for range 3 {
		ourFile = outFile(b)
		run := measure(b, freshet(b), "cut", source, "--coverage", polygon, "-o", ourFile)
		walls, ours.peakMB = append(walls, run.wall), max(ours.peakMB, run.peakMB)
	}
	ours.wall = median(walls)

	osmiumFile, osmconvertFile := outFile(b), outFile(b)
	byOsmium := measure(b, "osmium", "extract", source, "-s", completeWays, "-p", polygon, "-o", osmiumFile)
	byOsmconvert := measure(b, "osmconvert", source, "-B="+polygon, "--complete-ways", "-t="+osmconvertFile+".temp", "-o="+osmconvertFile)
	mustMatch(b, "the cut", ourFile, osmiumFile)

	floor := inflateOnce(b, source)
	reportTime(b, "inflate", floor)
	reportRatio(b, "freshet/inflate", ours.wall, floor)
	ours.report(b, "freshet")
	byOsmium.report(b, "osmium")
	byOsmconvert.report(b, "osmconvert")
	reportSize(b, "freshet", fileSize(b, ourFile))
	reportSize(b, "osmium", fileSize(b, osmiumFile))
	reportSize(b, "osmconvert", fileSize(b, osmconvertFile))
	reportRatio(b, "faster-peer/freshet", min(byOsmium.wall, byOsmconvert.wall), ours.wall)
	reportRatio(b, "size/osmium", fileSize(b, ourFile), fileSize(b, osmiumFile))
}

// inflateOnce is the floor for any cut. Asked for relations, the reader inflates a block
// of nodes or ways and decodes none of it.
func inflateOnce(b *testing.B, source string) time.Duration {
	file, err := pbf.Open(source)
	check(b, err)
	defer file.Close()
	for _, kind := range osm.Kinds {
		check(b, file.Scan(b.Context(), kind, pbf.IDs, nil, func(*osm.Block) func() error { return nil }))
	}
	layout := file.Layout()
	var workers errgroup.Group
	workers.SetLimit(runtime.NumCPU())
	began := time.Now()
	for blocks := range slices.Chunk(slices.Concat(layout[:]...), 32) {
		workers.Go(func() (err error) {
			var into osm.Block
			for _, block := range blocks {
				err = cmp.Or(err, file.Read(osm.Relation, block.Frame, pbf.IDs, &into))
			}
			return err
		})
	}
	check(b, workers.Wait())
	return time.Since(began)
}
