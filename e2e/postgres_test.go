package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"freshet/core/testenv"
)

// postgres is a server of the test's own, which it may restart.
type postgres struct {
	tb            testing.TB
	url, bin, dir string
}

func ownPostgres(tb testing.TB) *postgres {
	tb.Helper()
	p := &postgres{tb: tb, bin: strings.TrimSpace(testenv.Run(tb, "pg_config", "--bindir"))}
	testenv.Program(tb, filepath.Join(p.bin, "initdb"))
	var err error
	p.dir, err = os.MkdirTemp("", "freshet-postgres-") // one that its user can reach
	check(tb, err)
	if os.Geteuid() == 0 {
		testenv.Run(tb, "chown", "postgres", p.dir)
	}
	free, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", "127.0.0.1:0")
	check(tb, err)
	check(tb, free.Close())
	port := free.Addr().(*net.TCPAddr).Port
	p.url = fmt.Sprintf("postgres://postgres@127.0.0.1:%d/postgres?sslmode=disable", port)
	p.run("initdb", "--username", "postgres", "--auth", "trust", "--encoding", "UTF8", "--no-locale", "--no-sync")
	p.control("start", "-o", fmt.Sprintf("-p %d -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off", port))
	tb.Cleanup(func() {
		p.control("stop", "--mode", "immediate")
		check(tb, os.RemoveAll(p.dir))
	})
	return p
}

func (p *postgres) control(args ...string) {
	p.tb.Helper()
	p.run("pg_ctl", append(args, "--wait", "--log", filepath.Join(p.dir, "log"))...)
}

func (p *postgres) run(program string, args ...string) {
	p.tb.Helper()
	line := append([]string{filepath.Join(p.bin, program), "--pgdata", p.dir}, args...)
	if os.Geteuid() == 0 {
		line = append([]string{"runuser", "-u", "postgres", "--"}, line...)
	}
	cmd := exec.Command(line[0], line[1:]...) //nolint:noctx // it also runs after the test's has ended
	cmd.Dir = p.dir
	if out, err := cmd.CombinedOutput(); err != nil {
		p.tb.Fatalf("%q: %v: %s", line, err, out)
	}
}
