package e2e

import (
	"bytes"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"freshet/core/testenv"
)

// account runs freshet sync as an ordinary user, with no settings but for a cache folder.
type account struct {
	tb       testing.TB
	dir      string // which that user owns
	from, to string
	env      []string
}

const nobody = 65534

func newAccount(tb testing.TB, env ...string) account {
	dir := tb.TempDir()
	check(tb, os.Chmod(filepath.Dir(dir), 0o755))
	check(tb, os.Chmod(scratch, 0o755))
	env = append([]string{"XDG_CACHE_HOME=" + dir + "/cache", "HOME=" + dir, "AWS_ENDPOINT_URL=http://127.0.0.1:1", "AWS_EC2_METADATA_DISABLED=true"}, env...)
	return account{tb, dir, dir + "/from", dir + "/to", env}
}

func (s account) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.tb.Context(), program, args...)
	cmd.Env, cmd.Dir = s.env, s.dir
	if os.Geteuid() == 0 {
		testenv.Run(s.tb, "chown", "-hR", "65534", s.dir)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

// sync returns standard output and standard error, which together must hold the words.
func (s account) sync(status int, words string, args ...string) (stdout, stderr string) {
	s.tb.Helper()
	cmd := s.command(freshet(s.tb), append([]string{"sync"}, args...)...)
	var out, errs bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &errs
	err := cmd.Run()
	if cmd.ProcessState.ExitCode() != status || !strings.Contains(out.String()+errs.String(), words) {
		s.tb.Fatalf("sync %q: want status %d and %q; got %v:\n%s%s", args, status, words, err, &out, &errs)
	}
	return out.String(), errs.String()
}

func (s account) chmod(path string, mode os.FileMode) {
	check(s.tb, os.Chmod(filepath.Join(s.dir, path), mode))
	s.tb.Cleanup(func() { _ = os.Chmod(filepath.Join(s.dir, path), 0o755) }) // it may be gone
}

func TestTheSyncCommandMirrorsAFolder(t *testing.T) {
	t.Parallel()
	s := newAccount(t)
	want := named(numbered("d/%d", 20)...).write(t, s.from)
	if _, stderr := s.sync(0, "20 copied", "from", "to"); stderr != "" {
		t.Errorf("a pipe got %q", stderr)
	}
	named("extra\x1b[2J").write(t, s.to)
	s.sync(0, "delete \"extra\\x1b[2J\"\nFiles: 0 to copy (0 B), 20 unchanged, 1 to delete", "from/", "to/", "--mirror", "--dry-run")
	if listed, _ := s.sync(1, "set --max-delete to 1", "from", "to", "--mirror", "--max-delete", "0"); listed != "delete \"extra\\x1b[2J\"\n" {
		t.Errorf("a refused mirror listed %q", listed)
	}
	s.sync(0, "20 unchanged, 1 deleted", "from", "to", "--mirror", "--verify")
	readTree(t, s.to).mustEqual(t, want)

	s.sync(0, "1 copied", "from/d/7", "one")
	readTree(t, s.dir+"/one").mustEqual(t, tree{"7": "d/7"})
	s.sync(1, "does not exist", "unmounted", "to", "--mirror")
	s.sync(1, "overlaps the source", "from", "from/d", "--mirror")
	s.sync(2, "<to>", "from")
	for flag, value := range map[string]string{"--bandwidth-limit": "fast", "--max-delete": "5", "--include": "[a"} {
		s.sync(2, flag+": ", "from", "to", flag, value)
	}
	tree{"tileset.json": `{"root":{"content":{"uri":"lost.b3dm"}}}`}.write(t, s.from)
	s.sync(3, "lost.b3dm: tileset.json refers to it", "from", "to")
	if left, err := os.ReadDir(s.dir + "/cache/freshet"); err != nil || len(left) > 0 {
		t.Errorf("the cache holds %v, %v", left, err)
	}
}

func TestAFolderThatCannotBeReadFailsAloneAndStopsTheDeleting(t *testing.T) {
	t.Parallel()
	s := newAccount(t)
	tree{"tileset.json": `{"root":{"content":{"uri":"private/t.b3dm"}}}`}.write(t, s.from)
	named("a", "private/t.b3dm").write(t, s.from)
	before := named("extra", "private/old").write(t, s.to)
	s.chmod("from/private", 0)
	for _, dryRun := range []string{"--dry-run", "--dry-run=false"} {
		if _, stderr := s.sync(1, "private: the folder cannot be read", "from", "to", "--mirror", "--max-delete=9", dryRun); !strings.Contains(stderr, "tileset.json: it was held back") {
			t.Errorf("the tileset did not wait for its folder: %s", stderr)
		}
	}
	before["a"] = "a"
	readTree(t, s.to).mustEqual(t, before)
	s.sync(0, "1 deleted", "from", "to", "--mirror", "--max-delete=9", "--exclude=private,*.json")
	readTree(t, s.to).mustEqual(t, named("a", "private/old"))

	s.chmod("to", 0o555)
	s.sync(1, "write tileset.json: permission denied", "from", "to", "--dry-run", "--exclude=private")
}

func TestTheSyncCommandGoesThroughABucketAndRcloneAgrees(t *testing.T) {
	t.Parallel()
	b := newBucket(t)
	s, bucket := newAccount(t, append(b.keys(), "AWS_ENDPOINT_URL="+b.Endpoint)...), "s3://"+b.name+"/m"
	named("was-file", "was-folder/a", "gone", "same").write(t, s.from)
	s.sync(0, "4 copied", "from", bucket)
	s.sync(0, "4 copied", "from", bucket+"2")
	check(t, os.RemoveAll(s.from))
	want := named("was-file/a", "was-folder", "same").write(t, s.from)
	check(t, os.Mkdir(s.from+"/empty", 0o755))
	s.sync(0, "1 empty folder was left out", "from", bucket, "--mirror", "--max-delete=3", "--verify")
	s.sync(0, "3 copied", bucket, "to", "--mirror")
	readTree(t, s.to).mustEqual(t, want)
	if etags := b.etags(); len(etags) != 7 {
		t.Errorf("the bucket holds %q", etags.paths())
	}
	testenv.Run(t, "env", append(b.rcloneEnv(), testenv.Program(t, "rclone"), "check", "--download", s.from, "s:"+b.name+"/m")...)

	s.env = append(s.env, "AWS_ENDPOINT_URL="+hostHandler(t, refusing(b.proxy(), func(r *http.Request) bool { return r.Method == http.MethodPost }, 403, "AccessDenied")))
	s.sync(1, "AccessDenied", "from", bucket+"3", "--dry-run")
}

// rcloneEnv makes the bucket's server rclone's remote s, as arguments of env.
func (b minioBucket) rcloneEnv() []string {
	return []string{
		"-i", "RCLONE_CONFIG=" + os.DevNull, "RCLONE_CONFIG_S_TYPE=s3", "RCLONE_CONFIG_S_PROVIDER=Minio", "RCLONE_CONFIG_S_REGION=us-east-1", "AWS_EC2_METADATA_DISABLED=true",
		"RCLONE_CONFIG_S_ENDPOINT=" + b.Endpoint, "RCLONE_CONFIG_S_ACCESS_KEY_ID=" + b.AccessKeyID, "RCLONE_CONFIG_S_SECRET_ACCESS_KEY=" + b.SecretAccessKey,
	}
}

func TestTheSyncCommandShowsABarAndLeavesNothingAfterAKillOrAnInterrupt(t *testing.T) {
	t.Parallel()
	s := newAccount(t)
	want := tree{"large": strings.Repeat("x", 1<<20)}.write(t, s.from)
	for _, signal := range []os.Signal{os.Interrupt, os.Kill} {
		cmd := s.command(freshet(t), "sync", "from", "to", "--bandwidth-limit=1kB")
		check(t, cmd.Start())
		testenv.Eventually(t, func() string {
			temporary, err := filepath.Glob(s.to + "/.freshet-*")
			return testenv.Unless(len(temporary) > 0, "nothing is being written: %v", err)
		})
		check(t, cmd.Process.Signal(signal))
		if err := cmd.Wait(); err == nil || signal == os.Interrupt && len(readTree(t, s.to)) > 0 {
			t.Errorf("after %v it ended with %v, and left %q", signal, err, readTree(t, s.to).paths())
		}
	}
	onTerminal, err := s.command(testenv.Program(t, "script"), "-qec", freshet(t)+" sync from to --bandwidth-limit=500kB", os.DevNull).Output()
	if err != nil || !regexp.MustCompile(`[1-9]\d%.*0 of 1 files, \d+ kB/s`).Match(onTerminal) {
		t.Errorf("a terminal got %q, %v", onTerminal, err)
	}
	readTree(t, s.to).mustEqual(t, want)
}
