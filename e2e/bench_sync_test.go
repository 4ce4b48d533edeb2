package e2e

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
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
	job := s.runSync("Completed", request)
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

func medianCost(run func() cost) (c cost) {
	var walls []time.Duration
	for range 3 {
		one := run()
		walls, c.peakMB = append(walls, one.wall), max(c.peakMB, one.peakMB)
	}
	c.wall = median(walls)
	return c
}

// BenchmarkSyncFolder copies a model from folder to folder, and again unchanged.
func BenchmarkSyncFolder(b *testing.B) {
	testenv.Program(b, "rclone")
	b.Setenv("RCLONE_CONFIG", os.DevNull)
	files, source, ourCopy, rcloneCopy := benchFiles(b), lastingDir(b), lastingDir(b), lastingDir(b)
	check(b, standin.WriteModel(filepath.Join(source, "m"), files))
	s := openSite(b, nil, map[string]string{"inbox": folderURL(source), "synced": folderURL(ourCopy)})

	ours := s.measureSync(object{"path": "m"}, files, 0)
	byRclone := measureFlushed(b, "rclone", "copy", source, rcloneCopy)
	byCp := measureFlushed(b, "cp", "-r", filepath.Join(source, "m"), lastingDir(b))
	oursAgain := medianCost(func() cost { return s.measureSync(object{"path": "m"}, 0, files) })
	rcloneAgain := medianCost(func() cost { return measure(b, "rclone", "copy", source, rcloneCopy) })
	testenv.Run(b, "diff", "-rq", source, ourCopy)
	testenv.Run(b, "diff", "-rq", source, rcloneCopy)

	ours.report(b, "freshet")
	byRclone.report(b, "rclone")
	byCp.report(b, "cp")
	oursAgain.report(b, "resync-freshet")
	rcloneAgain.report(b, "resync-rclone")
	reportRatio(b, "rclone/freshet", byRclone.wall, ours.wall)
	reportRatio(b, "cp/freshet", byCp.wall, ours.wall)
	reportRatio(b, "resync-rclone/freshet", rcloneAgain.wall, oursAgain.wall)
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
	files := benchFiles(b)
	small, large := benchmarkEmptyFiles(b, files), benchmarkEmptyFiles(b, 10*files)
	small.report(b, "tenth")
	large.report(b, "freshet")
	reportRatio(b, "peak/tenth", large.peakMB, small.peakMB)
}

// benchmarkEmptyFiles has half of the files in one folder, and the rest in folders of 50.
func benchmarkEmptyFiles(b *testing.B, files int) cost {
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
	spent := s.measureSync(object{"path": "m"}, files, 0)
	testenv.Run(b, "diff", "-rq", source, destination)
	return spent
}
