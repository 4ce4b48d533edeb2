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

// BenchmarkCut cuts with no index built beforehand. Each run has both peers beside it.
func BenchmarkCut(b *testing.B) {
	w := benchWorld(b)
	b.Run("town", func(b *testing.B) { benchmarkCut(b, w.source(), w.towns(1)[0].file(b), 1) })
	b.Run("country", func(b *testing.B) { benchmarkCut(b, w.source(), w.country().file(b), 5) })
}

func benchmarkCut(b *testing.B, source, polygon string, runs int) {
	var ours, byOsmium, byOsmconvert []cost
	var ratios []float64
	var ourFile, osmiumFile string
	for n := range runs {
		ourFile, osmiumFile = outFile(b), outFile(b)
		ours = append(ours, measure(b, freshet(b), "cut", source, "--coverage", polygon, "--strategy", completeWays, "-o", ourFile))
		byOsmium = append(byOsmium, measure(b, "osmium", "extract", source, "-s", completeWays, "-p", polygon, "-o", osmiumFile))
		byOsmconvert = append(byOsmconvert, osmconvertCut(b, source, polygon))
		ratios = append(ratios, min(byOsmium[n].wall, byOsmconvert[n].wall).Seconds()/ours[n].wall.Seconds())
	}
	mustMatch(b, "the cut", ourFile, osmiumFile)

	floor := inflateOnce(b, source)
	reportTime(b, "inflate", floor)
	reportRatio(b, "freshet/inflate", middleCost(ours).wall, floor)
	middleCost(ours).report(b, "freshet")
	middleCost(byOsmium).report(b, "osmium")
	middleCost(byOsmconvert).report(b, "osmconvert")
	b.ReportMetric(slices.Min(ratios), "faster-peer/freshet-least")
	b.ReportMetric(slices.Max(ratios), "faster-peer/freshet-most")
	reportSize(b, "freshet", fileSize(b, ourFile))
	reportRatio(b, "size/osmium", fileSize(b, ourFile), fileSize(b, osmiumFile))
}

func middleCost(costs []cost) cost {
	return slices.SortedFunc(slices.Values(costs), func(a, b cost) int { return cmp.Compare(a.wall, b.wall) })[len(costs)/2]
}

func osmconvertCut(b *testing.B, source, polygon string) cost {
	out := outFile(b)
	return measure(b, "osmconvert", source, "-B="+polygon, "--complete-ways", "-t="+out+".temp", "-o="+out)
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
