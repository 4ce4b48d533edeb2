package jobs

import (
	"context"
	"database/sql"
	"fmt"
	"sync"

	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/riverdriver/riversqlite"

	"freshet/core/db"
)

// driver is River's driver for the database, except that news of a job travels
// in memory. River's own notices are polled for every 50 ms on SQLite, and on
// both databases it drops those that follow another closely, which can leave a
// job waiting a second for the next poll.
type driver struct {
	riverdriver.Driver[*sql.Tx]
	bell *bell
}

func newDriver(database *db.DB) driver {
	b := &bell{rung: make(chan struct{}, 1), queues: map[string]bool{}}
	if database.IsPostgres() {
		return driver{riverdatabasesql.New(database.Pool()), b}
	}
	return driver{riversqlite.New(database.Pool()), b}
}

func (d driver) SupportsListener() bool     { return true }
func (d driver) SupportsListenNotify() bool { return false }

func (d driver) GetListener(*riverdriver.GetListenenerParams) riverdriver.Listener { return d.bell }

// bell is a riverdriver.Listener that tells of each queue with new jobs.
type bell struct {
	rung chan struct{}

	mu     sync.Mutex
	queues map[string]bool
}

// ring never blocks, whether or not the runner is running.
func (b *bell) ring(queue string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.queues[queue] = true
	select {
	case b.rung <- struct{}{}:
	default:
	}
}

func (b *bell) take() (queue string, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for queue := range b.queues {
		delete(b.queues, queue)
		return queue, true
	}
	return "", false
}

func (b *bell) WaitForNotification(ctx context.Context) (*riverdriver.Notification, error) {
	for {
		if queue, ok := b.take(); ok {
			return &riverdriver.Notification{Topic: "river_insert", Payload: fmt.Sprintf(`{"queue":%q}`, queue)}, nil
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-b.rung:
		}
	}
}

// The rest of the interface manages a connection, and there is none.

func (*bell) Close(context.Context) error            { return nil }
func (*bell) Connect(context.Context) error          { return nil }
func (*bell) Listen(context.Context, string) error   { return nil }
func (*bell) Ping(context.Context) error             { return nil }
func (*bell) Schema() string                         { return "" }
func (*bell) SetAfterConnectExec(string)             {}
func (*bell) Unlisten(context.Context, string) error { return nil }
