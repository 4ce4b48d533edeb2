package e2e

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"freshet/core/testenv"
)

// server is a freshet process, and the data folder and port that outlast it.
type server struct {
	tb      testing.TB
	url     string
	dataDir string
	logPath string
	env     []string
	command []string // by default, serve

	process *os.Process
	exited  chan error // nil while no process runs
}

// serve starts a server that knows no host but up. Settings are NAME=value.
func serve(tb testing.TB, up *upstream, settings ...string) *server {
	tb.Helper()
	return launch(tb, up, nil, settings...)
}

func launch(tb testing.TB, up *upstream, command []string, settings ...string) *server {
	tb.Helper()
	dir := tb.TempDir()
	s := &server{tb: tb, command: command, dataDir: filepath.Join(dir, "data"), logPath: filepath.Join(dir, "log")}
	s.env = append([]string{
		"FRESHET_LISTEN=127.0.0.1:0",
		"FRESHET_DATA_DIR=" + s.dataDir,
		"FRESHET_OSM_INDEX_URL=" + up.URL + indexPath,
		"FRESHET_OSM_REPLICATION_URL=" + up.URL + planetPath,
		"FRESHET_MAP_TILE_URL=none", "FRESHET_GEOCODER_URL=none",
		"AWS_ENDPOINT_URL=" + up.URL, "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_EC2_METADATA_DISABLED=true",
	}, settings...)
	tb.Cleanup(func() {
		s.stop()
		if tb.Failed() {
			tb.Logf("the server's log ends:\n%s", lastLines(s.log(), 25))
		}
	})
	s.start()
	// Each file's header names the port, so a restart must keep it.
	s.env = append(s.env, "FRESHET_LISTEN="+strings.TrimPrefix(s.url, "http://"))
	return s
}

var listening = regexp.MustCompile(`msg=listening url=(\S+)\s`)

// start returns once /healthz answers.
func (s *server) start() {
	s.tb.Helper()
	log, err := os.OpenFile(s.logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	check(s.tb, err)
	defer log.Close()
	earlier := len(s.log())
	cmd := exec.Command(freshet(s.tb), s.command...) //nolint:noctx // stop ends it, in order
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = s.env, filepath.Dir(s.logPath), log, log
	check(s.tb, cmd.Start())
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	s.process, s.exited = cmd.Process, exited

	testenv.Eventually(s.tb, func() string {
		if len(exited) > 0 {
			s.tb.Fatal("the server ended while starting")
		}
		match := listening.FindStringSubmatch(s.log()[earlier:])
		if match != nil && s.url == "" {
			s.url = match[1]
		}
		return testenv.Unless(match != nil, "the server is not listening")
	})
	testenv.Eventually(s.tb, func() string {
		r, err := send(s.tb.Context(), http.MethodGet, s.url+"/healthz", nil)
		return testenv.Unless(err == nil && r.status == http.StatusOK, "/healthz: %d, %v", r.status, err)
	})
}

// stop asks the server to end, which it must do cleanly.
func (s *server) stop() {
	s.tb.Helper()
	if err := s.signal(syscall.SIGTERM); err != nil {
		s.tb.Errorf("the server ended badly: %v", err)
	}
}

func (s *server) kill() {
	s.tb.Helper()
	if err := s.signal(syscall.SIGKILL); !strings.Contains(fmt.Sprint(err), "killed") {
		s.tb.Fatalf("the server had ended before it was killed: %v", err)
	}
}

func (s *server) signal(signal syscall.Signal) error {
	if s.exited == nil {
		return nil
	}
	exited := s.exited
	s.exited = nil
	defer client.CloseIdleConnections()
	defer time.AfterFunc(time.Minute, func() { _ = s.process.Kill() }).Stop()
	_ = s.process.Signal(signal) // if it has ended, its status tells how
	return <-exited
}

func (s *server) log() string {
	text, _ := os.ReadFile(s.logPath) // there is none before the first start
	return string(text)
}

// execute runs another command with the server's settings, and returns what it printed.
func (s *server) execute(args ...string) (string, error) {
	cmd := exec.CommandContext(s.tb.Context(), freshet(s.tb), args...)
	cmd.Env = s.env
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (s *server) mustRun(args ...string) string {
	s.tb.Helper()
	out, err := s.execute(args...)
	if err != nil {
		s.tb.Fatalf("freshet %q: %v: %s", args, err, out)
	}
	return strings.TrimSpace(out)
}

// files returns the paths in the data folder that match any of the patterns.
func (s *server) files(patterns ...string) (paths []string) {
	s.tb.Helper()
	for _, pattern := range patterns {
		matches, err := fs.Glob(os.DirFS(s.dataDir), pattern)
		check(s.tb, err)
		paths = append(paths, matches...)
	}
	return paths
}
