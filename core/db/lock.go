package db

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/jackc/pgx/v5"

	"freshet/core/fault"
)

const (
	// A killed process keeps its locks for a moment, so a restart waits.
	lockWait  = 2 * time.Second
	lockRetry = 25 * time.Millisecond

	advisoryLockKey int64 = 0x66726573686574 // "freshet"
)

// awaitLock calls try until it gets the lock on what, or lockWait has passed.
func awaitLock(ctx context.Context, what string, try func() (bool, error)) error {
	for deadline := time.Now().Add(lockWait); time.Now().Before(deadline); {
		locked, err := try()
		if err != nil {
			return fmt.Errorf("lock %s: %w", what, err)
		}
		if locked {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(lockRetry):
		}
	}
	return fault.New(fault.Conflict, "another Freshet process is using %s; stop it first", what)
}

func lockFolder(ctx context.Context, dir string) (*flock.Flock, error) {
	lock := flock.New(filepath.Join(dir, "freshet.lock"))
	return lock, awaitLock(ctx, "the data folder "+dir, lock.TryLock)
}

// CheckLock takes the lock on a Postgres database again if it went with its
// connection, as it does when the server restarts. A fault.Conflict means that
// another process got there first, and this one must stop.
func (d *DB) CheckLock(ctx context.Context) error {
	if !d.IsPostgres() {
		return nil
	}
	return d.sessionLock.hold(ctx)
}

// sessionLock is a Postgres advisory lock on a connection of its own. It is
// taken before any migration, ours or the job queue's, so they cannot race.
type sessionLock struct {
	config *pgx.ConnConfig

	mu   sync.Mutex
	conn *pgx.Conn
}

// hold makes sure that the lock is held.
func (l *sessionLock) hold(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn != nil {
		if ping(l.conn) == nil {
			return nil
		}
		l.disconnect()
	}
	conn, err := pgx.ConnectConfig(ctx, l.config)
	if err != nil {
		return fmt.Errorf("connect to Postgres: %w", err)
	}
	if err := lockSession(ctx, conn); err != nil {
		return errors.Join(err, conn.Close(ctx))
	}
	l.conn = conn
	return nil
}

// ping takes no context: pgx closes a connection whose query is cancelled,
// which would drop the lock.
func ping(conn *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(context.Background(), connectTimeout)
	defer cancel()
	return conn.Ping(ctx)
}

func lockSession(ctx context.Context, conn *pgx.Conn) error {
	// By default the lock of a machine that lost power would last two hours.
	const keepAlive = `SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3`
	if _, err := conn.Exec(ctx, keepAlive); err != nil {
		return fmt.Errorf("set keep-alives: %w", err)
	}
	return awaitLock(ctx, "the Postgres database "+conn.Config().Database, func() (locked bool, err error) {
		err = conn.QueryRow(ctx, `SELECT pg_try_advisory_lock($1)`, advisoryLockKey).Scan(&locked)
		return locked, err
	})
}

func (l *sessionLock) release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn != nil {
		l.disconnect()
	}
}

func (l *sessionLock) disconnect() {
	_ = l.conn.Close(context.Background()) // the socket closes either way
	l.conn = nil
}
