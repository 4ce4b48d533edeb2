package e2e

import (
	"bytes"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"freshet/core/db/dbtest"
	"freshet/core/demo/standin"
	"freshet/core/testenv"
)

// smallDisk is a real file system of 64 MiB.
type smallDisk struct {
	t           *testing.T
	dir, filler string
}

func newSmallDisk(t *testing.T) smallDisk {
	dir := t.TempDir()
	if exec.CommandContext(t.Context(), testenv.Program(t, "mount"), "-t", "tmpfs", "-o", "size=64m", "none", dir).Run() != nil {
		testenv.Lacks(t, "the right to mount a small disk")
	}
	t.Cleanup(func() { check(t, syscall.Unmount(dir, 0)) })
	return smallDisk{t, dir, filepath.Join(dir, "filler")}
}

// fill takes every byte that is free, as another program would.
func (d smallDisk) fill() {
	d.t.Helper()
	file, err := os.OpenFile(d.filler, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	check(d.t, err)
	defer file.Close()
	if _, err := file.Write(make([]byte, 64<<20)); !errors.Is(err, syscall.ENOSPC) {
		d.t.Fatalf("filling the disk gave %v", err)
	}
}

func TestAFullDiskShowsAndPasses(t *testing.T) {
	t.Parallel()
	dbtest.EachURL(t, func(t *testing.T, databaseURL string) {
		disk, l := newSmallDisk(t), newLedger(t, 1)
		l.store = contentFolder{t, filepath.Join(disk.dir, "content")}
		source := newGate(keyList([]string{"m/1"}), func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/m/1") })
		p := newPlot(t, append(l.settings, "FRESHET_STORES=inbox="+asInbox(t, source)["inbox"],
			"FRESHET_DATA_DIR="+disk.dir, "FRESHET_DATABASE_URL="+databaseURL, "FRESHET_MIN_FREE_DISK=8MB")...)
		l.server = p.server
		file, other, job := get(t, p.task.URL), p.add("other", "1,1,2,2", ""), p.startSync(object{"path": "m"})
		source.await(t, 1)

		disk.fill()
		p.edit()
		l.catalyst.Deploy(scene(1))
		p.mustShow("The disk is nearly full", file)
		l.awaitCatalystError(l.catalyst, "too little disk space")
		disk.fill()
		call(t, http.MethodPost, p.syncURL(job)+"/cancel", nil)
		p.awaitStatus(job, "Aborted")
		disk.fill()
		call(t, http.MethodDelete, p.taskURL(other), nil)
		for _, end := range []func(){p.stop, p.kill, p.stop} {
			end()
			disk.fill()
			if p.start(); !bytes.Equal(get(t, p.task.URL), file) {
				t.Error("the file is not served after a restart")
			}
		}

		check(t, os.Truncate(disk.filler, fileSize(t, disk.filler)-2<<20))
		p.mustShow("too little disk space", file)
		l.mustHaveHeard()
		check(t, os.Remove(disk.filler))
		p.mustCatchUp()
		l.mustPublish(scene(1))
	})
}

func TestTheLedgerDoesNotStoreAFileThatWouldUseMinFreeDisk(t *testing.T) {
	t.Parallel()
	disk, l := newSmallDisk(t), newLedger(t, 1)
	l.store = contentFolder{t, filepath.Join(disk.dir, "content")}
	large, small := standin.NewEntity(1, "scene", 1, 30<<20), scene(2)
	l.catalyst.Deploy(large, small)
	l.run("FRESHET_DATA_DIR="+disk.dir, "FRESHET_MIN_FREE_DISK=30MB")
	l.awaitRow(large.ID, "waiting", "min-free-disk")
	l.awaitRow(small.ID, "published", "")
}
