package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"freshet/core/demo/standin"
	"freshet/core/testenv"
)

// benchFiles is the size of the large model. The others are a tenth and ten times that.
func benchFiles(b *testing.B) int {
	files, err := strconv.Atoi(cmp.Or(os.Getenv("FRESHET_BENCH_FILES"), "100000"))
	check(b, err)
	return files
}

// lastingDir is removed only when all benchmarks have run, since ext4 is slow to
// make files for a while after many were deleted.
func lastingDir(b *testing.B) string {
	dir, err := os.MkdirTemp(scratch, "tree-")
	check(b, err)
	return dir
}

// measureSync times a job from its request to Completed, with nothing else left to flush.
func (s *site) measureSync(request object, copied, skipped int) cost {
	s.tb.Helper()
	syscall.Sync()
	s.peakMB()
	began := time.Now()
	request["wait"] = true
	job := s.startSync(request)
	spent := cost{time.Since(began), s.peakMB()}
	if job.FilesCopied != copied || job.FilesSkipped != skipped {
		s.tb.Fatalf("want %d files copied and %d skipped; the job is %+v", copied, skipped, job)
	}
	return spent
}

// measureFlushed includes getting the program's files onto the disk, as a sync job does.
func measureFlushed(b *testing.B, program string, args ...string) cost {
	syscall.Sync()
	spent, began := measure(b, program, args...), time.Now()
	syscall.Sync()
	spent.wall += time.Since(began)
	return spent
}

// series is the costs of several runs of one job.
type series []cost

// middle returns the median time, and the highest peak.
func (s series) middle() (c cost) {
	var walls []time.Duration
	for _, one := range s {
		walls, c.peakMB = append(walls, one.wall), max(c.peakMB, one.peakMB)
	}
	c.wall = median(walls)
	return c
}

func reportAgainst(b *testing.B, job string, ours, command, rclone series) {
	ours.middle().report(b, job+"freshet")
	rclone.middle().report(b, job+"rclone")
	reportRatio(b, job+"rclone/freshet", rclone.middle().wall, ours.middle().wall)
	if command != nil {
		command.middle().report(b, job+"command")
		reportRatio(b, job+"rclone/command", rclone.middle().wall, command.middle().wall)
	}
	b.Logf("%sruns: server %v, command %v, rclone %v", job, ours, command, rclone)
}

const benchRuns = 3

// BenchmarkSyncFolder copies a model from folder to folder, again unchanged, and as a mirror
// after edits. The tools take turns, so that a slow minute of the machine falls on all.
func BenchmarkSyncFolder(b *testing.B) {
	testenv.Program(b, "rclone")
	b.Setenv("RCLONE_CONFIG", os.DevNull)
	b.Setenv("XDG_CACHE_HOME", b.TempDir())
	files, source, ourCopies, rcloneCopies := benchFiles(b), lastingDir(b), lastingDir(b), lastingDir(b)
	model := filepath.Join(source, "m")
	check(b, standin.WriteModel(model, files))
	s := openSite(b, nil, map[string]string{"inbox": folderURL(source), "synced": folderURL(ourCopies)})

	var ours, command, rclone series
	for run := range benchRuns {
		warm(b, model)
		ours = append(ours, s.measureSync(object{"path": "m", "destinationPath": strconv.Itoa(run)}, files, 0))
		warm(b, model)
		rclone = append(rclone, measureFlushed(b, "rclone", "copy", model, filepath.Join(rcloneCopies, strconv.Itoa(run))))
	}
	reportAgainst(b, "", ours, nil, rclone)
	ourCopy, commandCopy, rcloneCopy := filepath.Join(ourCopies, "0"), lastingDir(b), filepath.Join(rcloneCopies, "0")
	warm(b, model)
	measureFlushed(b, freshet(b), "sync", model, commandCopy).report(b, "command")
	measureFlushed(b, "cp", "-r", model, lastingDir(b)).report(b, "cp")

	ours, rclone = nil, nil
	testenv.Run(b, "du", "-s", ourCopy, commandCopy, rcloneCopy) // brings their inodes back into memory
	for range benchRuns {
		ours = append(ours, s.measureSync(object{"path": "m", "destinationPath": "0"}, 0, files))
		command = append(command, measure(b, freshet(b), "sync", model, commandCopy))
		rclone = append(rclone, measure(b, "rclone", "copy", model, rcloneCopy))
	}
	reportAgainst(b, "resync-", ours, command, rclone)

	ours, command, rclone = nil, nil, nil
	for run := range benchRuns {
		changed, left := editModel(b, model, run)
		ours = append(ours, s.measureSync(object{"path": "m", "destinationPath": "0", "mirror": true}, changed, left-changed))
		command = append(command, measureFlushed(b, freshet(b), "sync", "--mirror", model, commandCopy))
		rclone = append(rclone, measureFlushed(b, "rclone", "sync", model, rcloneCopy))
	}
	reportAgainst(b, "mirror-", ours, command, rclone)
	testenv.Run(b, "sh", "-c", `printf '%s\0' "$@" | xargs -0 -P3 -n1 diff -rq "$0"`, model, ourCopy, commandCopy, rcloneCopy)
}

// warm reads a folder's files, which a virtual machine may have dropped from its cache.
func warm(b *testing.B, dir string) {
	testenv.Run(b, "sh", "-c", `find "$0" -type f -exec cat {} + >/dev/null`, dir)
}

// editModel rewrites a hundredth of the tiles with their sizes kept, and deletes another
// hundredth. It returns how many files it has changed, and how many are left.
func editModel(b *testing.B, model string, seed int) (changed, left int) {
	tiles, err := filepath.Glob(filepath.Join(model, "Data/*/*/*/*"))
	check(b, err)
	changed, left = (len(tiles)+1)/100, len(tiles)+1
	named := string(readFile(b, filepath.Join(model, "tileset.json")))
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	random.Shuffle(len(tiles), func(i, j int) { tiles[i], tiles[j] = tiles[j], tiles[i] })
	for _, path := range tiles[:changed] {
		content := readFile(b, path)
		content[len(content)/2]++
		check(b, os.WriteFile(path, content, 0o644))
	}
	for rest := tiles[changed:]; left > len(tiles)+1-changed; rest = rest[1:] {
		if !strings.Contains(named, filepath.Base(rest[0])) { // so that the model stays whole
			check(b, os.Remove(rest[0]))
			left--
		}
	}
	return changed, left
}

// BenchmarkMirrorS3 mirrors an edited model to MinIO, beside rclone with its defaults.
func BenchmarkMirrorS3(b *testing.B) {
	source, ourBucket := lastingDir(b), newBucket(b)
	model, theirBucket, files := filepath.Join(source, "m"), ourBucket.sibling(b), benchFiles(b)/10
	check(b, standin.WriteModel(model, files))
	s := openSite(b, nil, map[string]string{"inbox": folderURL(source), "synced": ourBucket.url()}, ourBucket.keys()...)
	byRclone := func(flags ...string) cost {
		syscall.Sync()
		return measure(b, "env", slices.Concat(theirBucket.rcloneEnv(), []string{testenv.Program(b, "rclone"), "sync", source, "s:" + theirBucket.name}, flags)...)
	}
	s.measureSync(object{"path": "m"}, files, 0)
	byRclone("--transfers=16")
	for round, flags := range [][]string{nil, {"--checksum", "--fast-list"}} {
		var ours, rclone series
		for run := range benchRuns {
			changed, left := editModel(b, model, round*benchRuns+run)
			ours = append(ours, s.measureSync(object{"path": "m", "mirror": true}, changed, left-changed))
			rclone = append(rclone, byRclone(flags...))
		}
		reportAgainst(b, []string{"", "tuned-"}[round], ours, nil, rclone)
	}
	ourBucket.mustHold(readTree(b, source))
	theirBucket.mustHold(readTree(b, source))
}

// BenchmarkMirrorTrials is TestAMirrorEndsEqualThroughEditsCrashesAndCancels with many more rounds.
func BenchmarkMirrorTrials(b *testing.B) {
	const seeds, rounds = 4, 10
	eachMirrorTrial(func(name string, trial func(testing.TB, uint64) *mirrorTrial) {
		if name == "postgres" && os.Getenv("FRESHET_TEST_POSTGRES_URL") == "" {
			return
		}
		b.Run(name, func(b *testing.B) {
			var harmed int
			for seed := range uint64(seeds) {
				m := trial(b, 100+seed)
				for range rounds {
					m.round()
				}
				m.stop()
				harmed += m.harmed
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(seeds*rounds, "rounds-equal")
			b.ReportMetric(float64(harmed), "harmed-midway")
		})
	})
}

// BenchmarkSyncS3 uploads a model to MinIO, beside s5cmd with its defaults.
func BenchmarkSyncS3(b *testing.B) {
	testenv.Program(b, "s5cmd")
	source := lastingDir(b)
	model := writeModel(b, source, benchFiles(b)/10)
	minio := newBucket(b) // outlasts both runs, so nothing is deleted between them
	for _, latency := range []time.Duration{0, 20 * time.Millisecond} {
		b.Run(fmt.Sprint("latency-", latency.Milliseconds(), "ms"), func(b *testing.B) {
			benchmarkUpload(b, source, model, latency, minio.sibling(b), minio.sibling(b))
		})
	}
}

func benchmarkUpload(b *testing.B, source string, model tree, latency time.Duration, ourBucket, theirBucket minioBucket) {
	endpoint := ourBucket.Endpoint
	if latency > 0 {
		endpoint = delayed(b, endpoint, latency)
	}
	s := openSite(b, nil, map[string]string{"inbox": folderURL(source), "synced": bucketURL(endpoint, ourBucket.name)}, ourBucket.keys()...)
	ours := s.measureSync(object{"path": "m"}, len(model), 0)

	syscall.Sync()
	environment := append([]string{"-i", "AWS_REGION=us-east-1", "AWS_EC2_METADATA_DISABLED=true"}, theirBucket.keys()...)
	byS5cmd := measure(b, "env", append(environment,
		testenv.Program(b, "s5cmd"), "--endpoint-url", endpoint, "--log", "error", "cp", source+"/", "s3://"+theirBucket.name+"/")...)
	ourBucket.mustHold(model)
	theirBucket.mustHold(model)

	ours.report(b, "freshet")
	byS5cmd.report(b, "s5cmd")
	reportRatio(b, "s5cmd/freshet", byS5cmd.wall, ours.wall)
}

// BenchmarkSyncMillion shows whether memory grows with the number of files.
func BenchmarkSyncMillion(b *testing.B) {
	defer func(usual time.Duration) { client.Timeout = usual }(client.Timeout)
	client.Timeout = time.Hour // for a request that waits for its sync
	files := benchFiles(b)
	small, smallMirror := benchmarkEmptyFiles(b, files)
	large, largeMirror := benchmarkEmptyFiles(b, 10*files)
	small.report(b, "tenth")
	large.report(b, "freshet")
	smallMirror.report(b, "tenth-mirror")
	largeMirror.report(b, "mirror")
	reportRatio(b, "peak/tenth", large.peakMB, small.peakMB)
	reportRatio(b, "mirror-peak/tenth", largeMirror.peakMB, smallMirror.peakMB)
}

// benchmarkEmptyFiles has half of the files in one folder, and the rest in folders of 50.
// It copies them, and then mirrors them with a twentieth deleted, on a fresh start.
func benchmarkEmptyFiles(b *testing.B, files int) (copied, mirrored cost) {
	source, destination := lastingDir(b), lastingDir(b)
	for n := range files {
		folder := filepath.Join(source, "m", "flat")
		if n%2 == 1 {
			folder = filepath.Join(source, "m", strconv.Itoa(n/10_000), strconv.Itoa(n/100))
		}
		if n%100 < 2 {
			check(b, os.MkdirAll(folder, 0o755))
		}
		check(b, os.WriteFile(filepath.Join(folder, fmt.Sprintf("t_%07d.b3dm", n)), nil, 0o644))
	}
	s := openSite(b, nil, map[string]string{"inbox": folderURL(source), "synced": folderURL(destination)})
	defer s.stop()
	copied = s.measureSync(object{"path": "m"}, files, 0)
	for n := 0; n < files; n += 20 {
		check(b, os.Remove(filepath.Join(source, "m", "flat", fmt.Sprintf("t_%07d.b3dm", n))))
	}
	s.stop()
	s.start()
	mirrored = s.measureSync(object{"path": "m", "mirror": true}, 0, files-files/20)
	testenv.Run(b, "diff", "-rq", source, destination)
	return copied, mirrored
}
