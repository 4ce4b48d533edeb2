package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"freshet/core/auth"
	"freshet/core/db/dbtest"
)

const runMainVariable = "FRESHET_TEST_RUN_MAIN"

// TestMain lets the test binary stand in for the real one.
func TestMain(m *testing.M) {
	if os.Getenv(runMainVariable) != "" {
		main()
	}
	os.Exit(m.Run())
}

// setLocalSettings keeps a server on loopback, and returns its data folder.
func setLocalSettings(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "data")
	setVariables(t, "FRESHET_DATA_DIR="+dir, "FRESHET_LISTEN=127.0.0.1:0", "FRESHET_LOG_FORMAT=json", "FRESHET_LOG_LEVEL=debug",
		"FRESHET_OSM_INDEX_URL=http://127.0.0.1:1/index.json", "FRESHET_OSM_REPLICATION_URL=http://127.0.0.1:1/minute", "FRESHET_GEOCODER_URL=none")
	return dir
}

type process struct {
	t           *testing.T
	cmd         *exec.Cmd
	stderr      *bufio.Scanner
	stdout, log strings.Builder
	url         string
}

func startServer(t *testing.T, args ...string) *process {
	t.Helper()
	p := &process{t: t, cmd: exec.CommandContext(t.Context(), os.Args[0], args...)}
	p.cmd.Env = append(os.Environ(), runMainVariable+"=1", "GORACE=atexit_sleep_ms=0")
	p.cmd.Stdout = &p.stdout
	stderr, err := p.cmd.StderrPipe()
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.cmd.Wait() })
	p.stderr = bufio.NewScanner(stderr)
	p.url, _ = p.awaitLog("listening")["url"].(string)
	return p
}

func (p *process) awaitLog(message string) map[string]any {
	p.t.Helper()
	for p.stderr.Scan() {
		fmt.Fprintln(&p.log, p.stderr.Text())
		var line map[string]any
		if json.Unmarshal(p.stderr.Bytes(), &line) == nil && line["msg"] == message {
			return line
		}
	}
	p.t.Fatalf("the log ended with no %q:\n%s", message, &p.log)
	return nil
}

func (p *process) signal(signal os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.t.Fatal(err)
	}
}

func (p *process) stop(signal os.Signal, wantStatus int) {
	p.t.Helper()
	p.signal(signal)
	for p.stderr.Scan() {
		fmt.Fprintln(&p.log, p.stderr.Text())
	}
	if err := p.cmd.Wait(); p.cmd.ProcessState.ExitCode() != wantStatus {
		p.t.Errorf("ended with %v, want status %d:\n%s", err, wantStatus, &p.log)
	}
}

func (p *process) expect(method, path string, want int) {
	p.t.Helper()
	request, _ := http.NewRequestWithContext(p.t.Context(), method, p.url+path, nil)
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		p.t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != want {
		p.t.Errorf("%s %s gave %d, want %d", method, path, response.StatusCode, want)
	}
}

func TestServeUntilSignal(t *testing.T) {
	dbtest.EachURL(t, func(t *testing.T, databaseURL string) {
		dir := setLocalSettings(t)
		for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
			server := startServer(t, "--database-url="+databaseURL)
			server.expect("GET", "/healthz", 200)
			server.expect("POST", "/signin", 303)
			server.stop(signal, 0)
		}
		if _, err := os.Stat(filepath.Join(dir, auth.TokenFile)); err == nil {
			t.Error("an open server made a token")
		}
	})
}

func TestSecondSignalEndsAtOnce(t *testing.T) {
	setLocalSettings(t)
	server := startServer(t)
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(server.url, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	// The server's "100 Continue" shows that it waits for a body, which never comes.
	fmt.Fprint(conn, "POST /signin HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\nExpect: 100-continue\r\n\r\n")
	if _, err := conn.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	server.signal(os.Interrupt)
	server.awaitLog("stopping")
	server.stop(os.Interrupt, exitFailure)
}

func TestTokenIsMadeAndShownOnce(t *testing.T) {
	dir := setLocalSettings(t)
	for _, wantShown := range []bool{true, false} {
		server := startServer(t, "--public-url=https://freshet.example")
		saved, err := os.ReadFile(filepath.Join(dir, auth.TokenFile))
		if err != nil {
			t.Fatal(err)
		}
		token := strings.TrimSpace(string(saved))
		server.expect("POST", "/signin", 401)
		server.expect("POST", "/signin?apikey="+token, 303)
		server.stop(syscall.SIGTERM, 0)
		if strings.Contains(server.stdout.String(), token) != wantShown || strings.Contains(server.log.String(), token) {
			t.Errorf("want shown %v and never logged; got\n%s%s", wantShown, &server.stdout, &server.log)
		}
	}
}

func TestSetTokenGuardsLoopback(t *testing.T) {
	setLocalSettings(t)
	server := startServer(t, "--admin-token=hunter2")
	server.expect("POST", "/signin", 401)
	server.expect("POST", "/signin?apikey=hunter2", 303)
	server.stop(syscall.SIGTERM, 0)
}

func TestFailureToStartIsOneLine(t *testing.T) {
	setLocalSettings(t)
	busy, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer busy.Close()
	for _, test := range []struct {
		arg, want string
		status    int
	}{
		{"--listen=" + busy.Addr().String(), busy.Addr().String() + " is already in use", exitFailure},
		{"--database-url=mysql://me:hunter2@127.0.0.1", "database-url: must start with postgres://", exitFailure},
		{"--database-url=postgres://me:hunter2@127.0.0.1:1/db", "connect to Postgres", exitFailure},
		{"--osm-workers=many", "--osm-workers", exitUsage},
		{"serv", "unexpected argument serv", exitUsage},
	} {
		var out strings.Builder
		status := run(t.Context(), []string{test.arg}, &out, &out)
		if got := out.String(); status != test.status || strings.Count(got, "\n") != 1 || !strings.Contains(got, test.want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s gave status %d and %q", test.arg, status, got)
		}
	}
}
