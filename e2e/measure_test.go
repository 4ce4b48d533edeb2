package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"freshet/core/testenv"
)

const megabyte = 1e6

// town is most of one tile.
func (w *world) town(tile int, phase float64) shape {
	return shape{wavy(w.TileBoxes[tile], 0.8, phase)}
}

// country is the middle half of the grid.
func (w *world) country() shape {
	grid := w.TileBoxes[0]
	for _, tile := range w.TileBoxes {
		grid = grid.union(tile)
	}
	return shape{wavy(grid, 0.8, 0)}
}

// towns has one in each edited tile and spreads the rest over the others, so
// that a diff changes as many of them in any world.
func (w *world) towns(count int) (towns []shape) {
	var quiet []int
	for tile := range w.TileBoxes {
		if !slices.Contains(w.EditedTiles, tile) || len(w.TileBoxes) == len(w.EditedTiles) {
			quiet = append(quiet, tile)
		}
	}
	tiles := slices.Clone(w.EditedTiles)
	for i, rest := 0, count-len(tiles); i < rest; i++ {
		tiles = append(tiles, quiet[i*len(quiet)/rest])
	}
	for i, tile := range tiles[:count] {
		towns = append(towns, w.town(tile, float64(i)))
	}
	return towns
}

// cost is a wall time and the peak of resident memory meanwhile.
type cost struct {
	wall   time.Duration
	peakMB float64
}

// measure runs a program under GNU time, since the peak that Linux reports for
// a child of this process includes this process's own.
func measure(b *testing.B, program string, args ...string) cost {
	b.Helper()
	report := tempFile(b, "peak", nil)
	args = append([]string{"-f", "%M", "-o", report, testenv.Program(b, program)}, args...)
	began := time.Now()
	testenv.Run(b, "time", args...)
	return cost{time.Since(began), kibibytesToMB(b, string(readFile(b, report)))}
}

func kibibytesToMB(tb testing.TB, text string) float64 {
	tb.Helper()
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	check(tb, err)
	return n * 1024 / megabyte
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakMB returns the server's peak of resident memory since it started, or
// since the last call.
func (s *server) peakMB() float64 {
	s.tb.Helper()
	proc := fmt.Sprintf("/proc/%d/", s.process.Pid)
	peak := kibibytesToMB(s.tb, string(highWaterMark.FindSubmatch(readFile(s.tb, proc+"status"))[1]))
	check(s.tb, os.WriteFile(proc+"clear_refs", []byte("5"), 0))
	return peak
}

// cpu returns the processor time that the server's process has used.
func (s *server) cpu() time.Duration {
	const tick, userTime = 10 * time.Millisecond, 13
	fields := strings.Fields(string(readFile(s.tb, fmt.Sprintf("/proc/%d/stat", s.process.Pid))))
	return tick * (decode[time.Duration](s.tb, []byte(fields[userTime])) + decode[time.Duration](s.tb, []byte(fields[userTime+1])))
}

var writtenBytes = regexp.MustCompile(`(?m)^write_bytes: (\d+)`)

// written returns the bytes that the server's process has sent to the disk.
func (s *server) written() int64 {
	return decode[int64](s.tb, writtenBytes.FindSubmatch(readFile(s.tb, fmt.Sprintf("/proc/%d/io", s.process.Pid)))[1])
}

// diskSize adds up the files in the data folder that match a pattern.
func (s *server) diskSize(pattern string) (size int64) {
	for _, path := range s.files(pattern) {
		if info, err := os.Stat(filepath.Join(s.dataDir, path)); err == nil { // files come and go
			size += info.Size()
		}
	}
	return size
}

// awaitPrepared waits for as long as the source takes to be rewritten in small blocks.
func (s *server) awaitPrepared() {
	s.tb.Helper()
	for !strings.Contains(s.log(), "prepared=true") || len(s.files("sources/*/*.pbf")) > 1 {
		if log := s.log(); strings.Contains(log, "level=ERROR") || len(s.exited) > 0 {
			s.tb.Fatal("the source was not prepared")
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func median[T ~int64](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

func reportTime(b *testing.B, name string, took time.Duration) {
	b.ReportMetric(0, "ns/op") // hides it: it would count the peers and the checks
	b.ReportMetric(took.Seconds(), name+"-s")
}

func (c cost) report(b *testing.B, name string) {
	reportTime(b, name, c.wall)
	b.ReportMetric(c.peakMB, name+"-peak-MB")
}

func reportSize(b *testing.B, name string, size int64) {
	b.ReportMetric(float64(size)/megabyte, name+"-file-MB")
}

func reportRatio[T ~int64 | ~float64](b *testing.B, name string, over, under T) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(over)/float64(under), name)
}
