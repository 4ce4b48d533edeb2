package e2e

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"freshet/core/disk"
	"freshet/core/testenv"
)

func mountSyncDisk(t *testing.T, size string) string {
	t.Helper()
	dir := t.TempDir()
	if exec.CommandContext(t.Context(), testenv.Program(t, "mount"), "-t", "tmpfs", "-o", "size="+size, "none", dir).Run() != nil {
		testenv.Lacks(t, "the right to mount a small disk")
	}
	t.Cleanup(func() { check(t, syscall.Unmount(dir, 0)) })
	return dir
}

// megabytes makes so many files of that size.
func megabytes(count int) tree {
	files := tree{}
	for _, path := range numbered("m/%d", count) {
		files[path] = strings.Repeat("x", 1e6)
	}
	return files
}

func TestSyncStopsAtMinFreeDiskAndGoesOnByRetry(t *testing.T) {
	t.Parallel()
	data, source := mountSyncDisk(t, "64m"), t.TempDir()
	want, out, filler := megabytes(20).write(t, source), filepath.Join(data, "out"), filepath.Join(data, "filler")
	// This leaves room for about 11 files. Those being written when it runs out are dropped, so there must be room for more.
	check(t, os.WriteFile(filler, make([]byte, 16e6), 0o600))
	s := openSite(t, nil, map[string]string{"inbox": folderURL(source), "synced": folderURL(out)}, "FRESHET_DATA_DIR="+data, "FRESHET_MIN_FREE_DISK=30MB")
	testenv.Eventually(t, func() string { // it fills just after the start, and is not held to min-free-disk
		reserve, err := os.Stat(filepath.Join(data, "freshet.reserve"))
		return testenv.Unless(err == nil && reserve.Size() == 8<<20, "the database's reserve is not full")
	})
	job := s.runSync("Failed", object{"path": "m", "batchNumber": 3})
	testenv.Eventually(t, func() string {
		return testenv.Unless(!strings.Contains(string(get(t, s.syncURL(job)+"/tasks")), "In-Progress"), "a task is still being copied")
	})
	job = s.awaitStatus(job, "Failed")
	free, err := disk.Free(data)
	check(t, err)
	// The database records the end out of the space that was left for it.
	if !strings.Contains(job.Reason, "min-free-disk") || free < 29.5e6 || job.FilesFailed > 0 || job.FilesCopied == 0 || job.FilesCopied != len(readTree(t, out)) {
		t.Errorf("%d bytes are free after %+v", free, job)
	}
	check(t, os.Remove(filler))
	call(t, http.MethodPost, s.syncURL(job)+"/retry", nil)
	s.awaitStatus(job, "Completed")
	readTree(t, out).mustEqual(t, want)
}

func TestAFolderOnAnotherDiskMayFillIt(t *testing.T) {
	t.Parallel()
	out := mountSyncDisk(t, "8m")
	s := openSite(t, nil, map[string]string{"synced": folderURL(out)}, "FRESHET_MIN_FREE_DISK=30MB")
	megabytes(6).write(t, s.inbox)
	s.runSync("Completed", object{"path": "m"})
	megabytes(12).write(t, s.inbox)
	if job := s.runSync("Failed", object{"path": "m"}); !strings.Contains(job.Reason, "no space left") || job.FilesFailed > 0 {
		t.Errorf("the job is %+v", job)
	}
}
