package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

// BenchmarkExport converts all of the smaller world. Freshet's time includes syncing
// the file, and the peers' does not.
func BenchmarkExport(b *testing.B) {
	source := smallerBenchWorld(b).source()
	ours := func(b *testing.B, out string) cost {
		return measure(b, freshet(b), "cut", source, "--coverage="+wholeGlobe, "-o", out)
	}
	b.Run("gpkg", func(b *testing.B) {
		race(b, ".gpkg", "ogr2ogr", ours, func(b *testing.B, out string) cost { return measure(b, "ogr2ogr", out, source) })
	})
	b.Run("geojson", func(b *testing.B) {
		race(b, ".geojson", "osmium", ours, func(b *testing.B, out string) cost {
			return measure(b, "osmium", "export", source, "-a", "type,id", "-o", out)
		})
	})
}

// BenchmarkFilteredCut cuts the roads of the smaller world's country.
func BenchmarkFilteredCut(b *testing.B) {
	const roads = "w/highway"
	w := smallerBenchWorld(b)
	polygon := w.country().file(b)
	ourFile, osmiumFile := race(b, ".osm.pbf", "osmium", func(b *testing.B, out string) cost {
		return measure(b, freshet(b), "cut", w.source(), "--coverage", polygon, "--filter", roads, "-o", out)
	}, func(b *testing.B, out string) cost {
		unfiltered := outFile(b)
		first := measure(b, "osmium", "extract", w.source(), "-s", smart, "-p", polygon, "-o", unfiltered)
		second := measure(b, "osmium", "tags-filter", unfiltered, roads, "-o", out)
		return cost{first.wall + second.wall, max(first.peakMB, second.peakMB)}
	})
	mustMatch(b, "the filtered cut", ourFile, osmiumFile)
}

// race reports the median of five runs of Freshet and of a peer, and returns their last files.
func race(b *testing.B, ending, peer string, ours, theirs func(b *testing.B, out string) cost) (ourFile, theirFile string) {
	var ourCosts, theirCosts []cost
	for range 5 {
		ourFile, theirFile = filepath.Join(b.TempDir(), "out"+ending), filepath.Join(b.TempDir(), "out"+ending)
		ourCosts, theirCosts = append(ourCosts, ours(b, ourFile)), append(theirCosts, theirs(b, theirFile))
	}
	middleCost(ourCosts).report(b, "freshet")
	middleCost(theirCosts).report(b, peer)
	reportRatio(b, peer+"/freshet", middleCost(theirCosts).wall, middleCost(ourCosts).wall)
	reportSize(b, "freshet", fileSize(b, ourFile))
	reportSize(b, peer, fileSize(b, theirFile))
	return ourFile, theirFile
}

// BenchmarkExportCountry shows memory, and how time follows the output.
func BenchmarkExportCountry(b *testing.B) {
	w := benchWorld(b)
	for _, ending := range gisEndings {
		b.Run(ending[1:], func(b *testing.B) {
			out := filepath.Join(b.TempDir(), "out"+ending)
			for name, options := range map[string][]string{"all": nil, "roads": {"--filter", "roads"}, "health": {"--filter", "health"}} {
				measure(b, freshet(b), append([]string{"cut", w.source(), "--coverage", w.country().file(b), "-o", out}, options...)...).report(b, name)
				reportSize(b, name, fileSize(b, out))
				check(b, os.Remove(out))
			}
		})
	}
}
